//! The helpdesk through its real router, on a private PostgreSQL and with a scripted model.

mod browser;
mod commands;
mod copilot;
mod desk;
mod guests;
mod isolation;
mod mcp;
mod response_times;
