//! A pod's status, read as a reason and the time that the trouble began.

use jiff::{SignedDuration, Timestamp};

use super::{
    node::Node,
    reason::Reason,
    restarts::{Exit, MAX_BACK_OFF, Restarts},
};
use crate::{
    time::minus,
    words::{clip, count},
};

/// The part of a pod's status that its health is read from.
#[derive(Clone, Debug, Default)]
pub struct PodStatus {
    pub bound: bool,
    pub phase: String,
    pub reason: String,
    pub message: String,
    pub created: Option<Timestamp>,
    /// When it was bound, which can be days after it was made.
    pub scheduled: Option<Timestamp>,
    /// When its deletion was asked for.
    pub deleted: Option<Timestamp>,
    pub ready: bool,
    pub ready_changed: Option<Timestamp>,
    /// `ContainersReady` is true and a readiness gate is not, which is no fault of the kubelet's.
    pub awaits_gate: bool,
    pub scheduler_message: Option<String>,
    /// Init containers first.
    pub containers: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default)]
pub struct ContainerStatus {
    pub name: String,
    pub ready: bool,
    pub restarts: u32,
    /// The reason and the message.
    pub waiting: Option<(String, String)>,
    /// When its current run began.
    pub started: Option<Timestamp>,
    pub last_exit: Option<Exit>,
    /// From the pod's spec, as it is written there.
    pub memory_limit: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Ready {
        /// When a container last started again after an exit.
        restarted: Option<Timestamp>,
    },
    /// Not bound yet, with the scheduler's reason if it has given one.
    Unscheduled(Option<String>),
    Down(Box<Fault>),
    /// The API sent something that could not be read.
    Unreadable,
}

/// Why a bound pod does not work.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub reason: Reason,
    /// Finishes the sentence "its pod ...".
    pub detail: String,
    pub began: Option<Timestamp>,
    /// The end of its last real spell of readiness, if it shows one.
    pub ready_until: Option<Timestamp>,
    pub symptom: Symptom,
}

/// What sets a fault apart from others of its reason, where the advice differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Symptom {
    #[default]
    None,
    /// A container has yet to start, so no probe has run.
    NotStarted,
    /// A container has run and exited, so it has a log to read.
    Exits,
    /// Every container is ready, and the pod's `Ready` condition says otherwise.
    StaleCondition,
}

impl Fault {
    /// Whether the pod may yet become ready, and is not just waiting to be removed.
    pub fn is_live(&self) -> bool {
        !matches!(self.reason, Reason::Terminating | Reason::Evicted | Reason::Completed)
    }

    /// When the fault began, given what its node has been through.
    pub(crate) fn began_on(&self, node: &Node) -> Option<Timestamp> {
        match self.reason {
            // Under pressure the kubelet refuses each new pod, so the latest is always young.
            Reason::Evicted if self.ready_until.is_none() && node.pressure_since.is_some() => {
                self.began.min(node.pressure_since)
            }
            // A pod gets time to start again after its node comes back.
            Reason::Terminating | Reason::NotOnNode => self.began,
            _ => self.began.and_then(|began| Some(began).max(node.ready_since())),
        }
    }
}

const IMAGE_PULL: [&str; 5] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
];
const CANNOT_START: [&str; 3] =
    ["RunContainerError", "CreateContainerConfigError", "CreateContainerError"];
const MAX_QUOTE: usize = 300;

impl PodStatus {
    pub fn health(&self) -> Health {
        if !self.bound {
            let message = self.scheduler_message.as_deref();
            return Health::Unscheduled(message.map(|message| clip(message, MAX_QUOTE)));
        }
        let running = !matches!(self.phase.as_str(), "Pending" | "Succeeded" | "Failed");
        if self.ready && running && self.deleted.is_none() {
            let restarted =
                self.containers.iter().filter(|container| container.last_exit.is_some());
            return Health::Ready {
                restarted: restarted.filter_map(|container| container.started).max(),
            };
        }
        let (reason, detail, symptom) = self.diagnose();
        let exits = self.containers.iter().filter_map(|container| container.last_exit.as_ref());
        let rebooted = exits.filter(|exit| exit.is_reboot()).filter_map(|exit| exit.at).max();
        let unready_since = self.ready_changed.filter(|_| !self.ready);
        let began = match (self.deleted, reason) {
            (Some(asked), _) => earliest(Some(asked), unready_since),
            // A pod without a readiness probe turns ready at each restart.
            (None, Reason::CrashLoop) => {
                let looping = self.restarts().filter(Restarts::is_loop);
                earliest(looping.and_then(|it| it.loop_began(self.created)), unready_since)
            }
            (None, _) => unready_since,
        };
        let never_ran = self.phase == "Pending" || self.ready_changed.is_none();
        let began = began.or(self.arrived().filter(|_| never_ran));
        let ready_until = began.filter(|_| self.was_ready() && reason != Reason::CrashLoop);
        let began = began.and_then(|began| Some(began).max(rebooted));
        Health::Down(Box::new(Fault { reason, detail, began, ready_until, symptom }))
    }

    /// The restarts of the container that is nearest to a crash loop.
    pub fn restarts(&self) -> Option<Restarts> {
        // An init container that has done its work is ready, and does not run.
        let active = self.containers.iter().filter(|it| !it.ready || it.started.is_some());
        let restarts = active.filter_map(ContainerStatus::restarts);
        restarts.max_by_key(|it| (it.back_off.is_some(), it.is_loop(), it.last_exit.at))
    }

    fn arrived(&self) -> Option<Timestamp> {
        self.created.max(self.scheduled)
    }

    /// A pod starts unready, so a `Ready` condition that turned false much later was true before.
    fn was_ready(&self) -> bool {
        let turned_later = (self.arrived().zip(self.ready_changed))
            .is_some_and(|(arrived, changed)| changed.duration_since(arrived).as_secs() > 30);
        self.ready || (turned_later && self.phase != "Pending")
    }

    fn diagnose(&self) -> (Reason, String, Symptom) {
        let plain = |reason, detail: String| (reason, detail, Symptom::None);
        if self.deleted.is_some() {
            return plain(Reason::Terminating, "is being deleted".into());
        }
        match self.phase.as_str() {
            "Succeeded" => {
                return plain(Reason::Completed, "has exited and was not replaced".into());
            }
            "Failed" if !self.reason.is_empty() => {
                let why = quote(&self.reason, &self.message);
                return plain(Reason::Evicted, format!("was stopped by the kubelet ({why})"));
            }
            "Failed" => return plain(Reason::Evicted, "has failed and was not replaced".into()),
            _ => {}
        }
        let unready = || self.containers.iter().filter(|container| !container.ready);
        if let Some(detail) = unready().find_map(ContainerStatus::image_fault) {
            return plain(Reason::ImagePull, detail);
        }
        if let Some(detail) = unready().find_map(ContainerStatus::start_fault) {
            return plain(Reason::CrashLoop, detail);
        }
        if let Some(restarts) = unready().find_map(|container| container.crash(self.ready_changed))
        {
            return (Reason::CrashLoop, crash_detail(&restarts), Symptom::Exits);
        }
        let detail = match unready().next() {
            Some(ContainerStatus { name, waiting: Some((reason, _)), .. }) => {
                let detail = format!("has not started (container {name}: {reason})");
                return (Reason::NotReady, detail, Symptom::NotStarted);
            }
            Some(container) => format!("is not ready (container {})", container.name),
            None if self.phase == "Pending" => "has not started".into(),
            None if self.containers.is_empty() || self.awaits_gate => "is not ready".into(),
            None => {
                let detail = "is not Ready, though all of its containers are".into();
                return (Reason::NotReady, detail, Symptom::StaleCondition);
            }
        };
        plain(Reason::NotReady, detail)
    }
}

/// Finishes the sentence "its pod ...".
pub(crate) fn crash_detail(restarts: &Restarts) -> String {
    let Restarts { container, last_exit: exit, memory_limit, .. } = restarts;
    let why = match (exit.reason.as_str(), memory_limit) {
        ("" | "Error", _) => String::new(),
        (reason, Some(limit)) if exit.is_out_of_memory() => {
            format!(", {reason} at its memory limit of {limit}")
        }
        (reason, _) => format!(", {reason}"),
    };
    let exit =
        if *exit == Exit::default() { why } else { format!(", exit code {}{why}", exit.code) };
    format!(
        "keeps crashing (container {container}, {}{exit})",
        count(restarts.count as usize, "restart")
    )
}

impl ContainerStatus {
    fn image_fault(&self) -> Option<String> {
        let (reason, message) = self.waiting.as_ref()?;
        let pulling = IMAGE_PULL.contains(&reason.as_str());
        pulling
            .then(|| format!("cannot pull the image of {} ({})", self.name, quote(reason, message)))
    }

    fn start_fault(&self) -> Option<String> {
        let (reason, message) = self.waiting.as_ref()?;
        // A runtime's message can repeat the container's environment; the kubelet's does not.
        let message = if reason == "CreateContainerConfigError" { message } else { "" };
        let cannot_start = CANNOT_START.contains(&reason.as_str());
        cannot_start
            .then(|| format!("cannot start container {} ({})", self.name, quote(reason, message)))
    }

    /// Holds between back-offs too, so that the reason does not flicker with each restart.
    fn crash(&self, unready_since: Option<Timestamp>) -> Option<Restarts> {
        let recently = unready_since.map(|since| minus(since, SignedDuration::from_secs(10)));
        let is_recent = |exit: &Exit| exit.at >= recently && !exit.is_reboot();
        self.restarts().filter(|it| it.back_off.is_some() || is_recent(&it.last_exit))
    }

    fn restarts(&self) -> Option<Restarts> {
        let backing_off = self.waiting.as_ref().filter(|(why, _)| why == "CrashLoopBackOff");
        // The kubelet's message begins `back-off 5m0s`.
        let back_off = backing_off.map(|(_, message)| {
            message.split(' ').nth(1).and_then(|wait| wait.parse().ok()).unwrap_or(MAX_BACK_OFF)
        });
        (back_off.is_some() || (self.restarts >= 2 && self.last_exit.is_some())).then(|| Restarts {
            container: self.name.clone(),
            count: self.restarts,
            last_exit: self.last_exit.clone().unwrap_or_default(),
            started: self.started,
            back_off,
            memory_limit: self.memory_limit.clone(),
        })
    }
}

fn earliest(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

fn quote(reason: &str, message: &str) -> String {
    match message.trim() {
        "" => reason.to_owned(),
        message => format!("{reason}: {}", clip(message, MAX_QUOTE)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ago, running};

    fn fault(status: PodStatus) -> Fault {
        match status.health() {
            Health::Down(fault) => *fault,
            other => panic!("expected a fault, got {other:?}"),
        }
    }

    fn waiting(reason: &str, message: &str, restarts: u32) -> PodStatus {
        let container = ContainerStatus {
            name: "main".into(),
            ready: false,
            restarts,
            started: None,
            memory_limit: None,
            waiting: Some((reason.into(), message.into())),
            last_exit: (restarts > 0).then(|| Exit { code: 1, at: ago("1m"), ..Exit::default() }),
        };
        PodStatus {
            ready: false,
            ready_changed: ago("1m"),
            containers: vec![container],
            ..running()
        }
    }

    #[test]
    fn a_status_reads_as_the_first_reason_that_applies() {
        let crashing = || waiting("CrashLoopBackOff", "", 3);
        let ended = |phase: &str, reason: &str| PodStatus {
            phase: phase.into(),
            reason: reason.into(),
            ..crashing()
        };
        let mut between_back_offs = crashing();
        between_back_offs.containers[0].waiting = None;
        for (status, reason) in [
            (PodStatus { deleted: ago("1m"), ..running() }, Reason::Terminating),
            (ended("Failed", "Evicted"), Reason::Evicted),
            (ended("Failed", "OutOfcpu"), Reason::Evicted),
            (ended("Succeeded", ""), Reason::Completed),
            (waiting("ErrImageNeverPull", "", 0), Reason::ImagePull),
            (waiting("CreateContainerConfigError", "", 0), Reason::CrashLoop),
            (crashing(), Reason::CrashLoop),
            (between_back_offs, Reason::CrashLoop),
            (waiting("ContainerCreating", "", 0), Reason::NotReady),
        ] {
            assert_eq!(fault(status.clone()).reason, reason, "{status:?}");
        }
    }

    #[test]
    fn a_crash_loop_is_as_old_as_its_back_offs_and_an_old_restart_count_is_not_one() {
        let began = |wait| {
            let message = format!("back-off {wait} restarting failed container");
            fault(waiting("CrashLoopBackOff", &message, 8)).began
        };
        assert_eq!(began("5m0s"), ago("1270s"));
        assert_eq!(began("20s"), ago("70s"));
    }

    #[test]
    fn a_runtimes_message_is_never_quoted() {
        let status = waiting("RunContainerError", "invalid variable TOKEN=hunter2", 0);
        assert_eq!(fault(status).detail, "cannot start container main (RunContainerError)");
    }
}
