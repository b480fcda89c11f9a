//! The loop that `agent` and `cluster` share: wake, judge, publish; stop on a signal.

mod judge;
mod shared;

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
pub use judge::Judge;
use nodemuster_core::{Inventory, Muster, PodsRead, assess, notes::Scope};
use shared::{Live, Shared};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, sleep, timeout_at},
};

use crate::{
    cli::{Input, Serving},
    config::Reloader,
    pace::{Limit, secs},
    sink::{
        events::Outbox,
        http::{self, Published},
        log,
    },
    source::{
        files,
        live::{Api, View},
    },
};

const PATIENCE: Duration = secs(10);
const CONFIG_POLL: Duration = secs(2);
const IDLE_POLL: Duration = secs(30);
/// The longest that verdicts are held back for the sake of better advice.
pub const LOOKUP_BUDGET: Duration = secs(3);

/// What differs between `agent` and `cluster`.
pub trait Role {
    const COMPONENT: &'static str;
    const SCOPE: Scope;
    const PODS_READ: PodsRead;
    /// The burst of Event changes, and the interval between those that follow.
    const EVENT_LIMIT: (u32, Duration);

    /// After a round it rests for this many times as long, up to a second, and judges together
    /// whatever comes meanwhile.
    const REST: u32;

    /// Who writes the Events.
    fn instance(&self) -> String;

    /// Starts the feeds.
    fn follow(&self, api: &Rc<Api>, view: &Rc<View>);

    /// Cuts a dump down to what this role judges.
    fn narrow(&self, inventory: &mut Inventory) -> Result<()>;

    /// The verdicts as they stand, if there are any to be had.
    async fn judge(&mut self, judge: &mut Judge) -> Result<Option<Published>>;

    /// When it has work to do though nothing changes.
    fn next_due(&self) -> Option<Instant>;

    /// Which nodes should have an agent, and whether each has a ready one.
    fn agents(&self, inventory: &Inventory) -> Option<BTreeMap<String, bool>>;

    /// Sees to the Events.
    fn announce(&mut self, published: &Published, judge: &Judge);
}

pub async fn serve<R: Role>(input: &Input, serving: &Serving, role: R) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    log::start(serving.log_format, serving.log_level);
    let config = Reloader::start(input.config.as_deref())?;
    let listener = http::bind(&serving.listen).await?;
    let (view, live) = open(input, serving, &role).await?;
    let shared = Rc::new(Shared::new(R::COMPONENT, view, config, live));
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!(address = %listener.local_addr()?, component = R::COMPONENT, version, "listening");
    tokio::task::spawn_local(http::serve(listener, shared.clone()));

    let judging = async {
        match shared.live.clone() {
            Some((api, outbox)) => {
                watch(role, Judge { shared, api, outbox, muster: Muster::default() }).await
            }
            None => replay(role, &shared, input.at).await,
        }
    };
    tokio::select! {
        failed = judging => return failed,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    Ok(())
}

async fn open<R: Role>(
    input: &Input,
    serving: &Serving,
    role: &R,
) -> Result<(Rc<View>, Option<Live>)> {
    if !input.files.is_empty() {
        let mut inventory = files::dump(&input.files, input.at, Default::default())?.inventory;
        role.narrow(&mut inventory)?;
        return Ok((Rc::new(View::new(inventory)), None));
    }
    if input.at.is_some() {
        bail!("--at sets the clock for a dump, so it needs -f");
    }
    let api = Rc::new(Api::connect(&input.access, PATIENCE).await?);
    let view = Rc::new(View::new(Inventory::new(R::PODS_READ)));
    role.follow(&api, &view);
    let limit = Limit::new(R::EVENT_LIMIT.0, R::EVENT_LIMIT.1);
    let outbox = Outbox::start(
        api.clone(),
        view.clone(),
        (R::COMPONENT, role.instance()),
        serving.event_refresh,
        limit,
    );
    Ok((view, Some((api, outbox))))
}

/// Serves a dump as `check` would judge it. Only the config can change.
async fn replay<R: Role>(role: R, shared: &Shared, at: Option<Timestamp>) -> Result<()> {
    let now = at.unwrap_or_else(Timestamp::now);
    loop {
        let report = assess(&shared.view.inventory(), &shared.policy(), now);
        let agents = role.agents(&shared.view.inventory());
        shared.publish(Published::new(report, agents), R::SCOPE, now);
        while !shared.config.borrow_mut().poll() {
            sleep(CONFIG_POLL).await;
        }
    }
}

async fn watch<R: Role>(mut role: R, mut judge: Judge) -> Result<()> {
    let (shared, mut clock) = (judge.shared.clone(), WallClock::new());
    let view = &shared.view;
    let poll = if shared.config.borrow().has_file() { CONFIG_POLL } else { IDLE_POLL };
    let mut next_poll = Instant::now() + poll;
    loop {
        if Instant::now() >= next_poll {
            next_poll = Instant::now() + poll;
            if shared.config.borrow_mut().poll() {
                view.inventory().touch_everything();
            }
        }
        if let Some(step) = clock.step() {
            tracing::warn!(%step, "the wall clock stepped");
            judge.muster.shift_clocks(&mut view.inventory(), step);
        }

        let started = Instant::now();
        let has_work = !view.is_synced()
            || !judge.is_up_to_date()
            || role.next_due().is_some_and(|due| due <= started);
        let mut is_judging = view.is_current();
        if is_judging && has_work {
            let verdicts = role.judge(&mut judge).await?;
            is_judging = verdicts.is_some();
            match verdicts {
                Some(verdicts) => {
                    role.announce(&shared.publish(verdicts, R::SCOPE, Timestamp::now()), &judge)
                }
                None => view.set_synced(false),
            }
            sleep((started.elapsed() * R::REST).min(secs(1))).await;
        }

        let review = judge.muster.next_review().map(|review| {
            Instant::now()
                + Duration::try_from(review.duration_since(Timestamp::now()))
                    .unwrap_or_default()
                    .min(poll)
        });
        let dues = [review, role.next_due()].into_iter().flatten().filter(|_| is_judging);
        let _ = timeout_at(dues.fold(next_poll, Instant::min), view.changed()).await;
    }
}

/// Tells a step of the wall clock from the passing of time.
struct WallClock(Timestamp, Instant);

impl WallClock {
    fn new() -> Self {
        Self(Timestamp::now(), Instant::now())
    }

    fn step(&mut self) -> Option<SignedDuration> {
        let Self(wall, steady) = std::mem::replace(self, Self::new());
        let step = self.0.duration_since(wall) - SignedDuration::try_from(self.1 - steady).ok()?;
        (step.unsigned_abs() > secs(2)).then_some(step)
    }
}
