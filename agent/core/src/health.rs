//! A pod's status, read as a reason and the time that the trouble began.

use jiff::{SignedDuration, Timestamp};

use crate::{Node, Reason, clock::minus, words::clip};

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
}

#[derive(Clone, Debug, Default)]
pub struct Exit {
    pub code: i32,
    pub reason: String,
    pub at: Option<Timestamp>,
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
}

impl Fault {
    /// Whether the pod may yet become ready, and is not just waiting to be removed.
    pub fn is_live(&self) -> bool {
        !matches!(self.reason, Reason::Terminating | Reason::Evicted | Reason::Completed)
    }

    /// When the fault began, given what its node has been through.
    pub(crate) fn began_on(&self, node: &Node) -> Option<Timestamp> {
        let back_since =
            node.readiness_changed.filter(|_| node.readiness == crate::Readiness::Ready);
        match self.reason {
            // Under pressure the kubelet refuses each new pod, so the latest is always young.
            Reason::Evicted if self.ready_until.is_none() && node.pressure_since.is_some() => {
                self.began.min(node.pressure_since)
            }
            // A pod gets time to start again after its node comes back.
            Reason::NotReady | Reason::Evicted | Reason::Completed => {
                self.began.map(|began| back_since.map_or(began, |back| back.max(began)))
            }
            _ => self.began,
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
const LONGEST_QUOTE: usize = 300;

impl PodStatus {
    pub fn health(&self) -> Health {
        if !self.bound {
            let message = self.scheduler_message.as_deref();
            return Health::Unscheduled(message.map(|message| clip(message, LONGEST_QUOTE)));
        }
        let running = !matches!(self.phase.as_str(), "Pending" | "Succeeded" | "Failed");
        if self.ready && running && self.deleted.is_none() {
            let restarted =
                self.containers.iter().filter(|container| container.last_exit.is_some());
            return Health::Ready {
                restarted: restarted.filter_map(|container| container.started).max(),
            };
        }
        let (reason, detail) = self.diagnose();
        let unready_since = self.ready_changed.filter(|_| !self.ready);
        let began = match (self.deleted, reason) {
            (Some(asked), _) => earliest(Some(asked), unready_since),
            (None, Reason::CrashLoop) => earliest(self.crash_loop_began(), unready_since),
            (None, _) => unready_since,
        };
        let never_ran = self.phase == "Pending" || self.ready_changed.is_none();
        let began = began.or(self.arrived().filter(|_| never_ran));
        let ready_until = began.filter(|_| self.was_ready() && reason != Reason::CrashLoop);
        Health::Down(Box::new(Fault { reason, detail, began, ready_until }))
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

    fn diagnose(&self) -> (Reason, String) {
        if self.deleted.is_some() {
            return (Reason::Terminating, "is being deleted".into());
        }
        match self.phase.as_str() {
            "Succeeded" => return (Reason::Completed, "has exited and was not replaced".into()),
            "Failed" if !self.reason.is_empty() => {
                let why = quote(&self.reason, &self.message);
                return (Reason::Evicted, format!("was stopped by the kubelet ({why})"));
            }
            "Failed" => return (Reason::Evicted, "has failed and was not replaced".into()),
            _ => {}
        }
        let unready = || self.containers.iter().filter(|container| !container.ready);
        if let Some(detail) = unready().find_map(ContainerStatus::image_fault) {
            return (Reason::ImagePull, detail);
        }
        if let Some(detail) = unready().find_map(|container| container.crash(self.ready_changed)) {
            return (Reason::CrashLoop, detail);
        }
        let detail = match unready().next() {
            Some(ContainerStatus { name, waiting: Some((reason, _)), .. }) => {
                format!("has not started (container {name}: {reason})")
            }
            Some(container) => format!("is not ready (container {})", container.name),
            None if self.phase == "Pending" => "has not started".into(),
            None => "is not ready".into(),
        };
        (Reason::NotReady, detail)
    }

    /// A pod without a readiness probe turns ready at each restart, so its `Ready` condition is
    /// never older than the kubelet's longest back-off. The back-offs served so far go further.
    fn crash_loop_began(&self) -> Option<Timestamp> {
        let began = self.containers.iter().filter_map(|container| {
            Some(minus(container.last_exit.as_ref()?.at?, container.back_off_served()?))
        });
        began.min().map(|began| self.created.map_or(began, |created| created.max(began)))
    }
}

impl ContainerStatus {
    fn image_fault(&self) -> Option<String> {
        let (reason, message) = self.waiting.as_ref()?;
        let pulling = IMAGE_PULL.contains(&reason.as_str());
        pulling
            .then(|| format!("cannot pull the image of {} ({})", self.name, quote(reason, message)))
    }

    /// Holds between back-offs too, so that the reason does not flicker with each restart.
    fn crash(&self, unready_since: Option<Timestamp>) -> Option<String> {
        let (reason, message) = self.waiting.as_ref().map_or(("", ""), |(r, m)| (r, m));
        if CANNOT_START.contains(&reason) {
            // A runtime's message can repeat the container's environment; the kubelet's does not.
            let message = if reason == "CreateContainerConfigError" { message } else { "" };
            return Some(format!(
                "cannot start container {} ({})",
                self.name,
                quote(reason, message)
            ));
        }
        let recently = unready_since.map(|since| minus(since, SignedDuration::from_secs(10)));
        let crashed_again =
            self.restarts >= 2 && self.last_exit.as_ref().is_some_and(|exit| exit.at >= recently);
        (reason == "CrashLoopBackOff" || crashed_again).then(|| {
            let exit = self.last_exit.as_ref().map_or(String::new(), |exit| match &*exit.reason {
                "" | "Error" => format!(", exit code {}", exit.code),
                reason => format!(", exit code {}, {reason}", exit.code),
            });
            format!("keeps crashing (container {}{exit})", self.name)
        })
    }

    /// The kubelet waits 10 s, then twice as long each time up to 5 minutes, and starts afresh
    /// after a good run. Its message gives the current wait, which tells an old count from a loop.
    fn back_off_served(&self) -> Option<SignedDuration> {
        const LONGEST: i64 = 300;
        let (_, message) = self.waiting.as_ref().filter(|(why, _)| why == "CrashLoopBackOff")?;
        let current = message.split(' ').nth(1).and_then(|wait| wait.parse().ok());
        let current = current.as_ref().map_or(LONGEST, SignedDuration::as_secs);
        let waits = (0..self.restarts.min(1000)).map(|step| LONGEST.min(10 << step.min(5)));
        let served = waits.take_while(|&wait| wait < current || current >= LONGEST);
        Some(SignedDuration::from_secs(served.sum()))
    }
}

fn earliest(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

fn quote(reason: &str, message: &str) -> String {
    match message.trim() {
        "" => reason.to_owned(),
        message => format!("{reason}: {}", clip(message, LONGEST_QUOTE)),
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
