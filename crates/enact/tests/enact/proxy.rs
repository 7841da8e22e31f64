//! A TCP proxy on loopback that can stop forwarding, or send new connections to another server.
//!
//! When the proxy silences a connection, the server sees a frozen client, and the client sees a
//! frozen server.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::io::InspectReader;
use tokio_util::task::AbortOnDropHandle;

pub struct Proxy {
    pub port: u16,
    behind: Arc<AtomicU16>,
    silences: watch::Sender<()>,
    sends: Arc<AtomicUsize>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (behind, silences) = (Arc::new(AtomicU16::new(port)), watch::Sender::new(()));
        let port = listener.local_addr().unwrap().port();
        let sends = Arc::<AtomicUsize>::default();
        let accepting =
            tokio::spawn(accept(listener, behind.clone(), silences.clone(), sends.clone()));
        Self { port, behind, silences, sends, _accepting: AbortOnDropHandle::new(accepting) }
    }

    /// Returns how many times a client has sent something since the last call. For a client that waits
    /// for each answer, that is the number of round trips.
    pub fn take_round_trips(&self) -> usize {
        self.sends.swap(0, Ordering::SeqCst)
    }

    /// Stops forwarding data on the existing connections, but leaves them open. New connections
    /// still work.
    pub fn silence(&self) {
        self.silences.send_replace(());
    }

    pub fn lead_to(&self, port: u16) {
        self.behind.store(port, Ordering::SeqCst);
    }
}

async fn accept(
    listener: TcpListener,
    behind: Arc<AtomicU16>,
    silences: watch::Sender<()>,
    sends: Arc<AtomicUsize>,
) {
    let mut connections = JoinSet::new();
    while let Ok((mut client, _)) = listener.accept().await {
        let (port, mut silenced) = (behind.load(Ordering::SeqCst), silences.subscribe());
        let sends = sends.clone();
        connections.spawn(async move {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            [&client, &server].iter().for_each(|it| it.set_nodelay(true).unwrap());

            let (from_client, to_client) = client.split();
            let count =
                |bytes: &[u8]| _ = sends.fetch_add((!bytes.is_empty()).into(), Ordering::SeqCst);
            let mut client = tokio::io::join(InspectReader::new(from_client, count), to_client);
            tokio::select! {
                biased;
                _ = silenced.changed() => std::future::pending().await,
                _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
            }
        });
    }
}
