//! What the judging loop shares with the endpoints.

use std::{
    cell::{Cell, Ref, RefCell},
    rc::Rc,
};

use jiff::Timestamp;
use nodemuster_core::{
    Policy,
    notes::{self, Scope},
};

use crate::{
    config::Reloader,
    sink::{
        events::Outbox,
        http::{Published, Site},
        metrics::Vitals,
    },
    source::live::{Api, View},
};

/// The ways to and from a cluster.
pub type Live = (Rc<Api>, Rc<Outbox>);

pub struct Shared {
    component: &'static str,
    started: Timestamp,
    pub view: Rc<View>,
    pub config: RefCell<Reloader>,
    published: RefCell<Option<Rc<Published>>>,
    /// `None` when serving a dump.
    pub live: Option<Live>,
    pub cgroups_readable: Cell<Option<bool>>,
}

impl Site for Shared {
    fn published(&self) -> Result<Rc<Published>, String> {
        self.published.borrow().clone().ok_or_else(|| self.view.waiting_for())
    }

    fn vitals(&self) -> Vitals {
        let count = |read: fn(&Api, &Outbox) -> u64| {
            self.live.as_ref().map_or(0, |(api, outbox)| read(api, outbox))
        };
        Vitals {
            component: self.component,
            started: self.started,
            synced: self.view.is_synced(),
            config_is_good: self.config.borrow().is_good,
            unreadable_objects: self.view.unreadable(),
            cgroups_readable: self.cgroups_readable.get(),
            api_requests: count(|api, _| api.requests.get()),
            api_failures: count(|api, _| api.failures.get()),
            event_writes: count(|_, outbox| outbox.writes.get()),
            event_failures: count(|_, outbox| outbox.failures.get()),
        }
    }
}

impl Shared {
    pub fn new(
        component: &'static str,
        view: Rc<View>,
        config: Reloader,
        live: Option<Live>,
    ) -> Self {
        let (config, published, cgroups_readable) = (config.into(), None.into(), None.into());
        Self {
            component,
            started: Timestamp::now(),
            view,
            config,
            published,
            live,
            cgroups_readable,
        }
    }

    pub fn policy(&self) -> Ref<'_, Policy> {
        Ref::map(self.config.borrow(), |config| &config.policy)
    }

    /// Adds the notes to `verdicts`, and serves them from now on.
    pub fn publish(&self, mut verdicts: Published, scope: Scope, now: Timestamp) -> Rc<Published> {
        let report = &mut verdicts.report;
        report.notes = notes::on_rules(&self.view.inventory(), &self.policy(), report, scope, now);
        let previous = self.published.take();
        let is_new = |note: &&_| {
            previous.as_ref().is_none_or(|previous| !previous.report.notes.contains(note))
        };
        for note in report.notes.iter().filter(is_new) {
            tracing::warn!(rule = note.message, "a config rule does nothing");
        }
        if !self.view.is_synced() {
            tracing::info!(nodes = report.nodes.len(), gaps = report.gaps().count(), "synced");
        }
        let published = Rc::new(verdicts);
        self.published.replace(Some(published.clone()));
        self.view.set_synced(true);
        published
    }
}
