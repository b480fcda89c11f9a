//! One verdict: the answers to the three questions, weighed against the time.

mod causes;
mod dates;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    Cause, Confinement, Fault, Finding, Inventory, Name, Node, Obstacle, PodsRead, Policy,
    Readiness, Reason, State, Subject, Trouble,
    clock::{Clock, Onset, Sight, plus},
    passing,
    placement::{Wanted, obstacles},
    presence::{Presence, presence},
    report::Memory,
};

/// What every verdict on one node shares.
pub(crate) struct Judge<'a> {
    pub inventory: &'a Inventory,
    pub policy: &'a Policy,
    pub node: &'a Arc<Node>,
    pub sight: Sight,
    pub now: Timestamp,
}

/// One pair under judgement.
struct Pair<'a> {
    judge: &'a Judge<'a>,
    subject: &'a Subject,
    previous: Option<&'a Finding>,
    obstacles: Vec<Obstacle>,
    /// The last verdict's memory, which becomes this one's.
    memory: Memory,
}

type Outcome = (State, Cause, Timestamp);

/// How long after a restart a ready pod has yet to prove itself, at most.
const PROBATION: SignedDuration = SignedDuration::from_mins(2);
/// How long a change can take to reach a judge, with the API's rounding to seconds.
const NEWS_DELAY: SignedDuration = SignedDuration::from_secs(6);

impl Judge<'_> {
    /// `None` where nothing is known, and nothing was before.
    pub fn verdict(&self, wanted: &Wanted, previous: Option<&Finding>) -> Option<Finding> {
        let subject = &wanted.subject;
        let presence = presence(subject, self.node, self.inventory, self.policy, self.now);
        if matches!(presence, Presence::Unreadable) {
            return previous.cloned();
        }
        let remembered = previous.and_then(|finding| finding.trouble.as_deref());
        let mut pair = Pair {
            judge: self,
            subject,
            previous,
            // No taint bars a static pod.
            obstacles: match subject {
                Subject::Daemon(_) => obstacles(self.node, wanted.tolerations, self.policy),
                _ => vec![],
            },
            memory: Memory { review: None, ..remembered.map(|t| t.memory).unwrap_or_default() },
        };
        let has_ready_pod = matches!(presence, Presence::Ready { .. });
        pair.memory.ran = has_ready_pod
            || previous.is_some_and(Finding::has_run)
            || matches!(&presence, Presence::Down { fault, .. } if fault.ready_until.is_some());
        let healthy = if has_ready_pod { State::Ready } else { State::Placeable };

        let mut finding = Finding {
            node: Some(self.node.clone()),
            subject: subject.clone(),
            state: healthy,
            required: !wanted.rules.is_empty(),
            has_ready_pod,
            trouble: None,
        };
        let Some((state, cause, mut since)) = pair.weigh(presence) else { return Some(finding) };

        let reason = cause.reason();
        let continues = previous.is_some_and(|previous| {
            (previous.is_gap() && state.is_gap())
                || (previous.state == State::Ignored && previous.reason() == Some(reason))
        });
        if let Some(trouble) = remembered.filter(|_| continues) {
            since = trouble.since;
        }
        let rule = self.policy.accepting_daemon(subject.name(), self.node, reason, self.now);
        let accepted = rule.filter(|_| state.is_gap()).map(|rule| rule.because.clone());
        finding.state = if accepted.is_some() { State::Ignored } else { state };
        let Pair { obstacles, memory, .. } = pair;
        finding.trouble =
            Some(Box::new(Trouble { cause, since, obstacles, accepted, peers: (0, 0), memory }));
        Some(finding)
    }
}

/// A pod that exists is only at risk from what would keep a new one out.
fn with_pod((state, cause, since): Outcome) -> Outcome {
    (if state == State::Missing { State::AtRisk } else { state }, cause, since)
}

/// The gap `overdue` once `down` has run out. Until then only placement can make a gap, as with a
/// timed toleration that is caught between two pods.
fn conclude(overdue: State, cause: Cause, down: Clock, placement: Option<Outcome>) -> Outcome {
    match placement {
        _ if down.is_expired() => (overdue, cause, down.since),
        Some(gap) if gap.0.is_gap() => gap,
        _ => (State::Settling, cause, down.since),
    }
}

impl Pair<'_> {
    /// `None` for a pair with nothing wrong.
    fn weigh(&mut self, presence: Presence) -> Option<Outcome> {
        let onset = self.passing_onset();
        self.memory.blocked = onset.map(|onset| self.run(self.memory.blocked, onset));
        let placement = self.placement(&presence);
        let was_barred = std::mem::take(&mut self.memory.barred);
        let replacing = self.memory.replacing.take();
        match presence {
            Presence::NotRead | Presence::Unreadable => placement,
            Presence::Ready { restarted } => self.still_crashing(restarted).or_else(|| {
                (self.memory.down, self.memory.had_pod) = (None, false);
                placement.map(with_pod)
            }),
            Presence::Down { pod, fault } => {
                let is_leaving = fault.reason == Reason::Terminating;
                let outcome = self.await_readiness(pod, fault, placement);
                Some(if is_leaving {
                    self.through_replacement(outcome, replacing)
                } else {
                    outcome
                })
            }
            _ if matches!(placement, Some((State::Missing, ..))) => {
                (self.memory.barred, self.memory.down, self.memory.had_pod) = (true, None, false);
                placement
            }
            Presence::Unscheduled { pod, message } => {
                let cause =
                    Cause::Unschedulable { pod: pod.name.clone(), message: message.clone() };
                self.memory.down = self.memory.down.filter(|clock| !clock.is_guess());
                let onset = Onset::exactly(pod.created).unwrap_or(Onset::Unknown);
                let outcome = self.await_pod(cause, onset, placement, was_barred);
                Some(self.through_replacement(outcome, replacing))
            }
            Presence::Absent => {
                let (cause, onset) = (self.not_created(), self.absence_onset());
                let outcome = self.await_pod(cause, onset, placement, was_barred);
                Some(self.through_replacement(outcome, replacing))
            }
        }
    }

    /// The outcome while a pod is bound and does not work. Its own status comes first.
    fn await_readiness(&mut self, pod: &Name, fault: Fault, placement: Option<Outcome>) -> Outcome {
        let began =
            fault.began_on(self.judge.node).map(|began| Some(began).max(self.subject_created()));
        let was_ready_since =
            |clock: &Clock| fault.ready_until > Some(plus(clock.since, NEWS_DELAY));
        let kept = self.memory.down.filter(|clock| self.memory.had_pod && !was_ready_since(clock));
        let down = match (fault.reason, fault.began) {
            // The node has had its time already.
            (Reason::NotOnNode, Some(since)) => Clock::expired_since(since),
            _ => self.run(kept, Onset::exactly(began.flatten()).unwrap_or(Onset::Unknown)),
        };
        (self.memory.down, self.memory.had_pod) = (Some(down), true);
        let placement = if fault.is_live() { placement.map(with_pod) } else { placement };
        conclude(State::Unready, Cause::Pod { pod: pod.clone(), fault }, down, placement)
    }

    /// While a broken pod makes way for the next, its gap stays what it was for a little while, or
    /// each replacement would read as two new faults.
    fn through_replacement(&mut self, outcome: Outcome, since: Option<Timestamp>) -> Outcome {
        let Judge { policy, now, .. } = *self.judge;
        let since = since.unwrap_or(now);
        self.memory.replacing = Some(since);
        let until = plus(since, policy.short_settle().max(NEWS_DELAY));
        let broken = self.previous.filter(|previous| previous.state == State::Unready);
        match broken.and_then(|previous| previous.trouble.as_deref()) {
            Some(trouble) if now < until && outcome.0.is_gap() => {
                self.review_at(Some(until));
                (State::Unready, trouble.cause.clone(), trouble.since)
            }
            _ => outcome,
        }
    }

    /// The outcome while no pod is bound, and nothing lasting keeps one away.
    fn await_pod(
        &mut self,
        cause: Cause,
        onset: Onset,
        placement: Option<Outcome>,
        was_barred: bool,
    ) -> Outcome {
        let is_blocked = self.obstacles.iter().any(|obstacle| obstacle.evicts_after.is_none());
        let kept = match was_barred {
            true => Some(Clock::start(Onset::Unknown, Sight::Again, self.judge.now)),
            false => self.memory.down.or(self.memory.blocked.filter(|_| is_blocked)),
        };
        let down = self.run(kept, onset);
        self.memory.down = Some(down);
        let cause = match self.confinement() {
            // A missing pod is the only sign that the admission plugin is on.
            Some(confinement) => Cause::Namespace(confinement.clone()),
            None if is_blocked => self.taint_cause(),
            None => cause,
        };
        conclude(State::Missing, cause, down, placement)
    }

    /// What specs alone say: `Missing` where no new pod can come, `AtRisk` where one comes and is
    /// evicted, `Settling` where only passing taints are in the way.
    fn placement(&self, presence: &Presence) -> Option<Outcome> {
        let node = self.judge.node;
        let lasting = |cause| Some((State::Missing, cause, self.lasting_since(node.created)));
        match self.subject {
            Subject::Daemon(daemon) if !daemon.scheduling.selects(node) => {
                return lasting(Cause::Selector);
            }
            Subject::Absent(_) if !self.node_is_starting() => return lasting(Cause::Absent),
            _ => {}
        }
        let overdue = self.memory.blocked.is_some_and(Clock::is_expired);
        let holding = || self.obstacles.iter().filter(|obstacle| !obstacle.passing || overdue);
        let is_barred = holding().any(|obstacle| obstacle.evicts_after.is_none());
        if let Some(confinement) = self.confinement() {
            let shows_it = match presence {
                Presence::NotRead => true,
                Presence::Absent | Presence::Unscheduled { .. } => is_barred,
                _ => false,
            };
            if confinement.certain || shows_it {
                return lasting(Cause::Namespace(confinement.clone()));
            }
        }
        let state = match holding().next() {
            _ if is_barred => State::Missing,
            Some(_) => State::AtRisk,
            None => State::Settling,
        };
        let taints = holding().filter(|obstacle| !obstacle.passing);
        let tainted = taints
            .map(|obstacle| obstacle.taint.added.or(node.created.max(node.taints_written)))
            .min();
        let since = match tainted {
            Some(tainted) => self.lasting_since(tainted),
            None => self.memory.blocked?.since,
        };
        Some((state, self.taint_cause(), since))
    }

    /// A crash-looping pod is ready for a moment after each restart. That is no recovery yet.
    fn still_crashing(&mut self, restarted: Option<Timestamp>) -> Option<Outcome> {
        let trouble = self.previous?.trouble.as_deref()?;
        let proven = plus(restarted?, PROBATION.min(self.judge.policy.settle));
        if trouble.cause.reason() != Reason::CrashLoop || self.judge.now >= proven {
            return None;
        }
        self.review_at(Some(proven));
        let down = self.memory.down?;
        let state = if down.is_expired() { State::Unready } else { State::Settling };
        Some((state, trouble.cause.clone(), down.since))
    }

    /// Carries on the clock that is `kept`, or starts one.
    fn run(&mut self, kept: Option<Clock>, onset: Onset) -> Clock {
        let Judge { policy, sight, now, .. } = *self.judge;
        let clock = kept.unwrap_or_else(|| Clock::start(onset, sight, now)).at(now, policy.settle);
        self.review_at(clock.deadline(policy.settle));
        clock
    }

    fn review_at(&mut self, time: Option<Timestamp>) {
        self.memory.review = self.memory.review.into_iter().chain(time).min();
    }

    /// The kubelet registers its node before it mirrors its static pods.
    fn node_is_starting(&self) -> bool {
        let node = self.judge.node;
        self.judge.inventory.pods_read != PodsRead::None
            && (node.readiness != Readiness::Ready
                || node.taints.iter().any(|taint| passing::is_passing(taint, self.judge.policy)))
    }

    /// The namespace's node selector, if it leaves this node out.
    fn confinement(&self) -> Option<&Confinement> {
        let namespace = self.subject.daemon()?.name.namespace();
        let confinement = self.judge.inventory.confinements.get(namespace)?;
        (!confinement.selector.matches(&self.judge.node.labels)).then_some(confinement)
    }
}
