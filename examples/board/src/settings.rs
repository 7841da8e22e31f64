//! The board's commands, and the settings that it reads from flags and environment variables.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, Subcommand};

use crate::public_url::PublicUrl;

/// The board's settings.
#[derive(Clone, Args)]
pub struct Settings {
    /// The IP address to listen on. In a container, use 0.0.0.0
    #[arg(long, env = "BOARD_HOST", default_value_t = Self::default().host)]
    pub host: IpAddr,
    /// The port to listen on
    #[arg(long, env = "PORT", default_value_t = Self::default().port)]
    pub port: u16,
    /// The URL at which users reach the board, such as https://example.com/board. The board serves its
    /// routes under that URL's path
    #[arg(long, env = "BOARD_PUBLIC_URL")]
    pub public_url: Option<PublicUrl>,
    /// The header in which a reverse proxy sends the client's IP address, such as X-Real-IP
    #[arg(long, env = "BOARD_CLIENT_ADDRESS_HEADER")]
    pub client_address_header: Option<String>,
    /// How many requests a minute each user may send to MCP, to the copilot, and to task-stats
    #[arg(long, env = "BOARD_RATE_LIMIT", default_value_t = Self::default().rate_limit)]
    pub rate_limit: u32,
    /// The name of the copilot's model. The provider's API key is read from the environment
    #[arg(long, env = "BOARD_MODEL")]
    pub model: Option<String>,
    /// The base URL of an OpenAI-compatible model server, such as http://127.0.0.1:8080/v1/
    #[arg(long, env = "BOARD_MODEL_URL", hide_env_values = true)]
    pub model_url: Option<String>,
    /// The images and PDFs that the model on that server can read, as media types with commas
    /// between
    #[arg(long, env = "BOARD_MODEL_MEDIA_TYPES", default_value_t = Self::default().model_media_types)]
    pub model_media_types: String,
    /// How many tokens each team's copilot may use in a day. There is no limit by default
    #[arg(long, env = "BOARD_DAILY_TOKENS", value_parser = |text: &str| text.trim().parse::<u64>())]
    pub daily_tokens: Option<u64>,
    /// Whether the server runs jobs itself. If off, run them with the work command
    #[arg(long, env = "BOARD_WORKER", default_value = "on", value_name = "on|off")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub worker: bool,
    /// Whether the server serves metrics for Prometheus at /metrics
    #[arg(long, env = "BOARD_METRICS", default_value = "off", value_name = "on|off")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub metrics: bool,
    /// A Redis URL for sharing rate limits between servers, such as redis://127.0.0.1:6379
    #[arg(long, env = "REDIS_URL", hide_env_values = true)]
    pub redis_url: Option<String>,
    /// The directory of the built React page. If it is missing, the board serves plain HTML
    #[arg(long, env = "BOARD_PAGE", default_value_os_t = Self::default().page)]
    pub page: PathBuf,
    /// The directory to which mail is written as .eml files, unless an SMTP URL is set
    #[arg(long, env = "BOARD_MAIL_DIR", default_value_os_t = Self::default().mail_dir)]
    pub mail_dir: PathBuf,
    /// The SMTP server that sends mail, such as smtps://USER:PASSWORD@HOST
    #[arg(long, env = "SMTP_URL", hide_env_values = true)]
    pub smtp_url: Option<String>,
}

/// The board's two commands, together with the commands that Enact provides.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Serve the page, the routes, the copilot and MCP
    Serve,
    /// Create the tables, and add two sample teams if there are none
    Seed,
    /// A command that Enact provides, such as `run` or `check`.
    #[command(flatten)]
    Enact(enact::cli::Command),
}

impl Settings {
    /// Returns the URL at which users reach the board, which by default is on loopback.
    pub fn public_url(&self) -> PublicUrl {
        self.public_url.clone().unwrap_or_else(|| PublicUrl::loopback(self.port))
    }

    /// Returns the model's name and its server's URL. A blank value counts as not set.
    pub fn model(&self) -> [Option<&str>; 2] {
        [&self.model, &self.model_url]
            .map(|it| it.as_deref().map(str::trim).filter(|it| !it.is_empty()))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.into(),
            port: 3000,
            public_url: None,
            client_address_header: None,
            rate_limit: 60,
            model: None,
            model_url: None,
            model_media_types: "image/png,image/jpeg,image/gif,image/webp,application/pdf".into(),
            daily_tokens: None,
            worker: true,
            metrics: false,
            redis_url: None,
            page: concat!(env!("CARGO_MANIFEST_DIR"), "/web/dist").into(),
            mail_dir: "mail".into(),
            smtp_url: None,
        }
    }
}
