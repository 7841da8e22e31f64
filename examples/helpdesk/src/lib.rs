//! A helpdesk on PostgreSQL and SeaORM, which shows how to add Enact to an existing app. See
//! `README.md`.

pub mod actions;
pub mod app;
pub mod entities;
pub mod mailer;
pub mod schema;
pub mod services;
pub mod sessions;
pub mod setup;
pub mod tenancy;
pub mod web;
