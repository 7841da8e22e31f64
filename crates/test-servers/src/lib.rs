//! Starts private PostgreSQL, PgBouncer, MariaDB, MySQL and Redis servers, each in a temporary
//! directory and on a free loopback port. Tests send generated statements to their database, so
//! they must never use an existing server.
//!
//! When the process that started a server ends, the server stops and its files are deleted, even if
//! that process was killed.

mod process;
pub mod signal;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, io};

use self::process::{Home, Running, children};
use self::signal::Frozen;

/// The environment variable with the path of Oracle's `mysqld`. The `mysqld` on `PATH` is often
/// MariaDB's.
pub const MYSQLD: &str = "ENACT_TEST_MYSQLD";

/// A server that runs until this value is dropped.
#[derive(Debug)]
pub struct Server {
    origin: String,
    port: u16,
    process: Running,
}

/// Whether a server flushes each commit to disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The server's default settings, which a benchmark needs.
    Default,
    /// No flushing, which is faster.
    Off,
}

/// The PostgreSQL that this process's tests share. Its superuser is `postgres`.
pub static POSTGRES: LazyLock<Server> =
    LazyLock::new(|| started(Server::postgres(Durability::Off)));

/// PgBouncer in transaction mode, in front of [`POSTGRES`].
pub static PGBOUNCER: LazyLock<Server> = LazyLock::new(|| started(Server::pgbouncer(&POSTGRES)));

/// The MariaDB or MySQL that this process's tests share.
pub static MARIADB: LazyLock<Server> = LazyLock::new(|| started(Server::mariadb_or_mysql()));

impl Server {
    /// Returns the URL for connecting to `database` as the server's superuser.
    pub fn url(&self, database: &str) -> String {
        format!("{}/{database}", self.origin)
    }

    /// Starts PostgreSQL, with the database `postgres`.
    pub fn postgres(durability: Durability) -> io::Result<Self> {
        let home = Home::new()?;
        let set_up = "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync";
        home.run(program("initdb")?, set_up)?;
        let fsync = if durability == Durability::Off { "off" } else { "on" };
        let port = home.port;
        let options = format!(
            "-D data -h 127.0.0.1 -p {port} -c unix_socket_directories= -c max_connections=300 \
             -c fsync={fsync}"
        );
        let process = home.serve(program("postgres")?, &options, "QUIT", "ready to accept")?;
        Ok(Self { origin: format!("postgres://postgres@127.0.0.1:{port}"), port, process })
    }

    /// Starts PgBouncer in transaction mode. It accepts the users `postgres` and `app`.
    pub fn pgbouncer(postgres: &Self) -> io::Result<Self> {
        let home = Home::new()?;
        let (port, behind) = (home.port, postgres.port);
        // Using the server connections round-robin exposes any code that relies on session state.
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={behind}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = trust\nauth_file = users\npool_mode = transaction\n\
             server_round_robin = 1\nserver_idle_timeout = 2\nmax_client_conn = 500\n\
             ignore_startup_parameters = extra_float_digits\n"
        );
        home.write("pgbouncer.ini", &settings)?;
        home.write("users", "\"postgres\" \"\"\n\"app\" \"\"\n")?;
        let process = home.serve(program("pgbouncer")?, "pgbouncer.ini", "KILL", "process up")?;
        Ok(Self { origin: format!("postgres://postgres@127.0.0.1:{port}"), port, process })
    }

    /// Starts MySQL if [`MYSQLD`] is set, and otherwise MariaDB without durability.
    pub fn mariadb_or_mysql() -> io::Result<Self> {
        match env::var_os(MYSQLD) {
            Some(mysqld) => Self::mysql(mysqld.into()),
            None => Self::mariadb(Durability::Off),
        }
    }

    /// Starts MariaDB, with the database `mysql`.
    pub fn mariadb(durability: Durability) -> io::Result<Self> {
        let home = Home::new()?;
        let shared = "--no-defaults --datadir={home}/data --innodb-log-file-size=8M";
        let set_up = format!("{shared} --auth-root-authentication-method=normal --skip-test-db");
        home.run(program("mariadb-install-db")?, &set_up)?;
        let port = home.port;
        let mut options = format!(
            "{shared} --bind-address=127.0.0.1 --port={port} --socket={{home}}/socket \
             --max-connections=300 --character-set-server=utf8mb4"
        );
        if durability == Durability::Off {
            options += " --innodb-flush-log-at-trx-commit=0 --debug-no-sync";
        }
        let process =
            home.serve(program("mariadbd")?, &options, "KILL", "ready for connections")?;
        Ok(Self { origin: format!("mysql://root@127.0.0.1:{port}"), port, process })
    }

    /// Starts MySQL without durability or TLS, with the database `mysql` and a user who has a password.
    pub fn mysql(mysqld: PathBuf) -> io::Result<Self> {
        let mut home = Home::new()?;
        home.allows_root = true;
        let shared =
            "--no-defaults --user=root --datadir={home}/data --innodb-redo-log-capacity=32M";
        home.run(mysqld.clone(), &format!("{shared} --initialize-insecure"))?;
        home.write(
            "users.sql",
            "CREATE USER IF NOT EXISTS app IDENTIFIED WITH caching_sha2_password BY 'for-tests';\n\
             GRANT ALL ON *.* TO app;\n",
        )?;
        let port = home.port;
        // With one table cache, all sessions share each parsed trigger, as some do on a busy server.
        let options = format!(
            "{shared} --bind-address=127.0.0.1 --port={port} --socket={{home}}/socket --mysqlx=OFF \
             --init-file={{home}}/users.sql --tls-version= --max-connections=300 --skip-log-bin \
             --character-set-server=utf8mb4 --collation-server=utf8mb4_0900_ai_ci \
             --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=OFF --innodb-file-per-table=OFF \
             --table-open-cache-instances=1"
        );
        let process = home.serve(mysqld, &options, "KILL", "ready for connections")?;
        Ok(Self { origin: format!("mysql://app:for-tests@127.0.0.1:{port}"), port, process })
    }

    /// Starts a Redis that stores nothing on disk. Its first database is `0`.
    pub fn redis() -> io::Result<Self> {
        let home = Home::new()?;
        let port = home.port;
        home.write("redis.conf", &format!("bind 127.0.0.1\nport {port}\nsave \"\"\n"))?;
        let process =
            home.serve(program("redis-server")?, "redis.conf", "KILL", "Ready to accept")?;
        Ok(Self { origin: format!("redis://127.0.0.1:{port}"), port, process })
    }

    /// Starts a Redis that accepts only TLS, with this certificate and key in PEM.
    pub fn redis_with_tls(certificate: &str, key: &str) -> io::Result<Self> {
        let home = Home::new()?;
        let port = home.port;
        home.write("certificate.pem", certificate)?;
        home.write("key.pem", key)?;
        let settings = format!(
            "bind 127.0.0.1\nport 0\ntls-port {port}\ntls-cert-file certificate.pem\n\
             tls-key-file key.pem\ntls-auth-clients no\nsave \"\"\n"
        );
        home.write("redis.conf", &settings)?;
        let process =
            home.serve(program("redis-server")?, "redis.conf", "KILL", "Ready to accept")?;
        Ok(Self { origin: format!("rediss://127.0.0.1:{port}"), port, process })
    }

    /// Returns the port that the server listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Freezes all of the server's processes. Its sockets stay open, but nothing responds.
    pub fn freeze(&self) -> io::Result<Frozen> {
        let first = self.process.id()?;
        Frozen::processes([vec![first], children(first, ".")?].concat())
    }

    /// Freezes the processes that serve PostgreSQL's existing connections. New connections still
    /// work.
    pub fn freeze_the_backends(&self) -> io::Result<Frozen> {
        Frozen::processes(children(self.process.id()?, r"127\.0\.0\.1\(")?)
    }

    /// Stops the server as a crash would, and keeps its files and its port.
    pub fn stop(&mut self) -> io::Result<()> {
        self.process.stop()
    }

    /// Starts the server again after a [`stop`](Self::stop).
    pub fn start(&mut self) -> io::Result<()> {
        self.process.start()
    }
}

/// Finds a server's program, either on `PATH` or where Debian installs it.
pub fn program(name: &str) -> io::Result<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(["/usr/sbin".into()])
        .chain(versions.map(|version| version.path().join("bin")))
        .map(|directory| directory.join(name))
        .find(|path| path.is_file())
        .ok_or_else(|| io::Error::other(format!("`{name}` is not installed")))
}

fn started(server: io::Result<Server>) -> Server {
    server.unwrap_or_else(|error| {
        panic!("{error}. `cargo xtask test` leaves out the tests of a server that is missing.")
    })
}
