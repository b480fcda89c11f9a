//! The command line on files. These need no cluster.

mod advice;
mod bad_input;
mod bundles;
mod cases;
mod config;
mod habits;
mod planning;
mod pools;
mod released;
mod saved_files;
mod snapshot;
mod support;
