//! The binary against a real API server, through a proxy that misbehaves.
//!
//! Each test starts one control plane, a [`stage::Stage`], and plays its scenarios there side by
//! side, since they mostly wait. A scenario has a [`scene::Scene`] to itself: a node, its daemons,
//! and an `agent` and a `cluster` that are sampled throughout and held to [`promises`].

mod answers;
mod check;
mod clock;
mod connections;
mod credentials;
mod events;
mod lists;
mod objects;
mod outage;
mod proxy;
mod scrapers;
mod stampede;

mod bounds;
mod promises;
mod sampler;
mod scene;
mod stage;
mod subject;
