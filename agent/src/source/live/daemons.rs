//! How an agent learns of DaemonSets without watching them.
//!
//! A watch would bring every status write to every node, and a rollout makes several for each
//! node. A ControllerRevision changes only when a template does, so the agent watches those, as
//! bare metadata, and takes each event as a cue to fetch the owner.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
    time::Duration,
};

use nodemuster_core::{Kind, Name, Object};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout_at},
};

use super::{
    api::{Api, ApiError},
    feed::{Follower, follow},
    resource::{Item, Resource},
    view::View,
};
use crate::{
    pace::{Retry, between, secs},
    wire,
};

const PART: &str = "daemonsets";
/// The label that a DaemonSet's revisions have, and a StatefulSet's lack.
pub const REVISION_LABEL: &str = "controller-revision-hash";

/// What has to be fetched.
struct Cues {
    view: Rc<View>,
    named: RefCell<BTreeSet<Name>>,
    everything: Cell<bool>,
    /// The watch has started afresh, so what is known may have missed a change.
    behind: Cell<bool>,
    raised: Notify,
}

/// Keeps the DaemonSets, and their namespaces, in `view`.
pub fn follow_daemons(api: &Rc<Api>, view: &Rc<View>, relist: Duration) {
    view.expect(PART);
    let cues = Rc::new(Cues {
        view: view.clone(),
        named: RefCell::default(),
        everything: false.into(),
        behind: false.into(),
        raised: Notify::new(),
    });
    let revisions =
        Resource::new(&wire::revision::KIND).metadata_only().with_labels(REVISION_LABEL);
    follow(api, view, revisions, cues.clone());
    tokio::task::spawn_local(fetch_on_cue(api.clone(), cues, relist));
}

impl Follower for Rc<Cues> {
    /// Asks for no revision, only for the version. The DaemonSets are listed after that, so no
    /// change falls between the two.
    async fn list(
        &self,
        api: &Api,
        resource: &Resource,
        _: Option<&str>,
    ) -> Result<String, ApiError> {
        let version = resource
            .clone()
            .cached()
            .with_fields("metadata.name=none")
            .list(api, None, drop)
            .await?;
        self.view.expect(PART);
        self.behind.set(true);
        self.raised.notify_one();
        Ok(version)
    }

    fn update(&self, _: &Resource, revision: Item, _: bool) {
        match revision.daemon {
            Some(daemon) => {
                // Its pods may change before it is fetched, and must not be judged by the old spec.
                self.view.inventory().doubt(Kind::DaemonSet, daemon.as_str());
                self.named.borrow_mut().insert(daemon);
            }
            // Orphaned, so there is no telling which DaemonSet went.
            None => self.everything.set(true),
        }
        self.raised.notify_one();
    }
}

async fn fetch_on_cue(api: Rc<Api>, cues: Rc<Cues>, relist: Duration) {
    let next_list = || Instant::now() + between(relist.mul_f64(0.8), relist);
    let mut retry = Retry::default();
    cues.raised.notified().await;
    let mut list_due = Instant::now();
    loop {
        let named = cues.named.take();
        let is_list = cues.behind.take() | cues.everything.take() || Instant::now() >= list_due;
        let fetched = if is_list {
            list(&api, &cues.view, &named).await
        } else {
            get(&api, &cues.view, &named).await
        };
        for daemon in cues.named.borrow().iter() {
            cues.view.inventory().doubt(Kind::DaemonSet, daemon.as_str());
        }
        if let Err((what, error)) = fetched {
            cues.view.fail(PART, format!("cannot {what} in {}: {error}", api.place));
            cues.named.borrow_mut().extend(named);
            cues.everything.set(true);
            sleep(error.wait(&mut retry)).await;
            continue;
        }
        retry.reset();
        if is_list {
            list_due = next_list();
        }
        if !cues.behind.get() {
            cues.view.confirm(PART);
        }
        if timeout_at(list_due, cues.raised.notified()).await.is_ok() && !cues.behind.get() {
            // Every agent has had the same cue. The least wait lets the server's cache catch up.
            sleep(between(Duration::from_millis(500), secs(4))).await;
        }
    }
}

type Fetched<T = ()> = Result<T, (&'static str, ApiError)>;

fn daemon_sets() -> Resource {
    Resource::new(&wire::daemonset::KIND).cached()
}

async fn list(api: &Api, view: &View, doubted: &BTreeSet<Name>) -> Fetched {
    let found =
        daemon_sets().list_all(api).await.map_err(|error| ("list daemonsets.apps", error))?;
    let mut gone: BTreeSet<_> =
        view.inventory().daemons().map(|daemon| daemon.name.clone()).collect();
    gone.extend(doubted.iter().cloned().chain(view.unreadable_names(Kind::DaemonSet)));
    gone.retain(|name| found.iter().all(|item| item.name != *name));
    store(api, view, found, gone).await
}

async fn get(api: &Api, view: &View, names: &BTreeSet<Name>) -> Fetched {
    let (mut found, mut gone) = (vec![], BTreeSet::new());
    for name in names {
        match get_one(api, view, name).await.map_err(|error| ("get daemonsets.apps", error))? {
            Some(item) => found.push(item),
            None => drop(gone.insert(name.clone())),
        }
    }
    store(api, view, found, gone).await
}

/// A cue means that something has changed. A cache that shows no new spec may be lagging, and only
/// then is etcd asked.
async fn get_one(api: &Api, view: &View, name: &Name) -> Result<Option<Item>, ApiError> {
    let cached = daemon_sets().within(name.namespace()).get(api, name.name()).await?;
    match cached.as_ref().map(|item| &item.content) {
        Some(Ok(Some(Object::DaemonSet(new)))) if view.inventory().daemon(name) != Some(new) => {
            return Ok(cached);
        }
        _ => {}
    }
    Resource::new(&wire::daemonset::KIND).within(name.namespace()).get(api, name.name()).await
}

/// Fetches the namespaces too, then changes the view in one step.
async fn store(api: &Api, view: &View, found: Vec<Item>, gone: BTreeSet<Name>) -> Fetched {
    let mut namespaces = vec![];
    for name in found.iter().map(|item| item.name.namespace()).collect::<BTreeSet<_>>() {
        let namespace = Resource::new(&wire::namespace::KIND).cached().get(api, name).await;
        namespaces.extend(namespace.map_err(|error| ("get namespaces", error))?);
    }
    namespaces.into_iter().for_each(|item| view.apply(&wire::namespace::KIND, item));
    found.into_iter().for_each(|item| view.apply(&wire::daemonset::KIND, item));
    gone.iter().for_each(|name| view.remove_named(&wire::daemonset::KIND, name, None));
    Ok(())
}
