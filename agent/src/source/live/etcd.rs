//! The two faults of etcd that no watch shows.
//!
//! An API server that is cut off from etcd keeps its watches open. After a restore, it accepts a
//! watch from a version that it has yet to reach, and sends nothing. A consistent list that holds no
//! object finds both: it needs etcd to answer, and it gives etcd's version.

use std::{cell::Cell, rc::Rc, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    time::Instant,
};

use crate::{
    api::{
        client::Api,
        collection::{Collection, Consistency, Version, version},
        error::ApiError,
    },
    pace::{between, secs},
    wire::node,
};

const INTERVAL: Duration = secs(90);
const JITTER: Duration = secs(10);

pub struct Etcd {
    api: Rc<Api>,
    /// When the last check that was answered began, and the version that it gave.
    last: Mutex<Option<(Instant, Option<Version>)>>,
    due: Cell<Instant>,
    restores: watch::Sender<()>,
}

impl Etcd {
    pub fn new(api: Rc<Api>) -> Self {
        Self {
            api,
            last: Mutex::default(),
            due: next_due().into(),
            restores: watch::Sender::default(),
        }
    }

    /// Changes whenever etcd is found to have gone back in time.
    pub fn restores(&self) -> watch::Receiver<()> {
        self.restores.subscribe()
    }

    /// When the regular check is next due.
    pub fn due(&self) -> Instant {
        self.due.get()
    }

    /// Makes sure that etcd has answered since `since`, and holds the version `seen` that was seen
    /// by then. If it does not, every feed is told to list again, and this never returns.
    ///
    /// Feeds that recover from one outage share one request.
    pub async fn check(&self, since: Instant, seen: Option<Version>) -> Result<(), ApiError> {
        let mut last = self.last.lock().await;
        let (earlier, current) = match *last {
            Some((asked, current)) if asked > since => (None, current),
            earlier => {
                let asked = Instant::now();
                let nodes = Collection::new(&node::KIND);
                let current = version(Some(&nodes.version(&self.api, Consistency::Latest).await?));
                *last = Some((asked, current));
                self.due.set(next_due());
                (earlier.and_then(|(_, version)| version), current)
            }
        };
        drop(last);
        self.compare(seen.max(earlier), current).await;
        Ok(())
    }

    /// The same, for the `current` version that a consistent list has just given.
    pub async fn compare(&self, seen: Option<Version>, current: Option<Version>) {
        if current.is_some() && current < seen {
            tracing::warn!(
                seen,
                current,
                "etcd went back in time, as after a restore; listing again"
            );
            *self.last.lock().await = Some((Instant::now(), current));
            self.restores.send_replace(());
            std::future::pending().await
        }
    }
}

fn next_due() -> Instant {
    Instant::now() + between(INTERVAL, INTERVAL + JITTER)
}
