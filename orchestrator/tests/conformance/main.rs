//! One suite for all the built-in servers. Each test starts every kind through
//! `photofinish serve` and speaks raw bytes to it.

mod own;
mod server;

mod columns;
mod concurrency;
mod endpoints;
mod http;
mod limits;
mod models;
mod outages;
mod pools;
mod process;
mod routes;
mod writes;
