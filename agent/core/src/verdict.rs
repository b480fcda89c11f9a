//! One verdict: the answers to the three questions, weighed against the time.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    Cause, Confinement, Finding, Inventory, Node, Obstacle, PodsRead, Policy, Readiness, Reason,
    State, Subject, Toleration, Trouble,
    clock::{Clock, Onset, Sight, plus},
    passing,
    placement::{Wanted, obstacles},
    presence::{Presence, presence},
    report::Memory,
    taint::with_controller_tolerations,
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

impl Pair<'_> {
    /// `None` for a pair with nothing wrong.
    fn weigh(&mut self, presence: Presence) -> Option<Outcome> {
        let onset = self.passing_onset();
        self.memory.blocked = onset.map(|onset| self.run(self.memory.blocked, onset));
        let placement = self.placement(&presence);
        let was_barred = std::mem::take(&mut self.memory.barred);
        // A pod that exists is only at risk from what would keep a new one out.
        let risk = |placement: Option<Outcome>| {
            placement.map(|(state, cause, since)| match state {
                State::Missing => (State::AtRisk, cause, since),
                _ => (state, cause, since),
            })
        };

        match presence {
            Presence::NotRead | Presence::Unreadable => placement,
            Presence::Ready { restarted } => self.still_crashing(restarted).or_else(|| {
                self.memory.down = None;
                risk(placement)
            }),
            Presence::Down { pod, fault } => {
                let began = fault.began_on(self.judge.node).max(self.subject_created());
                let onset = Onset::exactly(began.filter(|_| fault.began.is_some()));
                let stale = |clock: &Clock| fault.ready_until > Some(plus(clock.since, NEWS_DELAY));
                let kept = self.memory.down.filter(|clock| !clock.is_guess() && !stale(clock));
                let down = match (fault.reason, fault.began) {
                    // The node has had its time already.
                    (Reason::NotOnNode, Some(since)) => Clock::expired_since(since),
                    _ => self.run(kept, onset.unwrap_or(Onset::Unknown)),
                };
                self.memory.down = Some(down);
                let placement = if fault.is_live() { risk(placement) } else { placement };
                let cause = Cause::Pod { pod: pod.clone(), fault };
                Some(match placement {
                    _ if down.is_expired() => (State::Unready, cause, down.since),
                    Some(gap) if gap.0.is_gap() => gap,
                    _ => (State::Settling, cause, down.since),
                })
            }
            _ if matches!(placement, Some((State::Missing, ..))) => {
                (self.memory.barred, self.memory.down) = (true, None);
                placement
            }
            Presence::Unscheduled { pod, message } => {
                let cause =
                    Cause::Unschedulable { pod: pod.name.clone(), message: message.clone() };
                self.memory.down = self.memory.down.filter(|clock| !clock.is_guess());
                let onset = Onset::exactly(pod.created).unwrap_or(Onset::Unknown);
                Some(self.await_pod(cause, onset, placement, was_barred))
            }
            Presence::Absent => {
                let (cause, onset) = (self.not_created(), self.absence_onset());
                Some(self.await_pod(cause, onset, placement, was_barred))
            }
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
        match placement {
            _ if down.is_expired() => (State::Missing, cause, down.since),
            // The eviction loop of a timed toleration, caught between two pods.
            Some(gap) if gap.0.is_gap() => gap,
            _ => (State::Settling, cause, down.since),
        }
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
        let tainted = taints.map(|obstacle| passing::onset(&obstacle.taint, node).time()).min();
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

    /// Since when passing taints have been in the way, if any is.
    fn passing_onset(&self) -> Option<Onset> {
        let passing = self.obstacles.iter().filter(|obstacle| obstacle.passing);
        let onsets = passing.map(|obstacle| passing::onset(&obstacle.taint, self.judge.node));
        // Of several, the one with the oldest date: an undated one says less.
        let oldest = onsets.min_by_key(|onset| onset.time().unwrap_or(Timestamp::MAX))?;
        Some(oldest.not_before(self.subject_created()))
    }

    /// A pod leaves no trace of when it went, but each of these gives the controller work to do.
    fn absence_onset(&self) -> Onset {
        let node = self.judge.node;
        let passing =
            node.taints.iter().filter(|taint| passing::is_passing(taint, self.judge.policy));
        let tainted = passing.filter_map(|taint| passing::onset(taint, node).time()).max();
        let node_events = [node.created, node.deleted, node.readiness_changed, node.taints_written];
        Onset::after(node_events.into_iter().chain([tainted, self.spec_changed()]))
    }

    /// The start of a gap that needs no waiting, given when the node's part in it began.
    fn lasting_since(&self, on_node: Option<Timestamp>) -> Timestamp {
        let Judge { sight, now, .. } = *self.judge;
        let by_objects = on_node.max(self.spec_changed()).map_or(now, |time| time.min(now));
        // Objects that explain a change just seen give every judge the same answer.
        if sight != Sight::Again || plus(by_objects, NEWS_DELAY) >= now { by_objects } else { now }
    }

    fn subject_created(&self) -> Option<Timestamp> {
        self.subject.daemon()?.created
    }

    fn spec_changed(&self) -> Option<Timestamp> {
        let daemon = self.subject.daemon()?;
        let background = self.judge.inventory.backgrounds.get(&daemon.name);
        let revised =
            background.and_then(|known| known.revisions.values().map(|r| r.created).max());
        daemon.created.max(daemon.changed).max(revised.flatten())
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

    fn not_created(&self) -> Cause {
        let Some(daemon) = self.subject.daemon() else { return Cause::Absent };
        let inventory = self.judge.inventory;
        let background = inventory.backgrounds.get(&daemon.name);
        Cause::NotCreated {
            refusal: background.and_then(|known| Some(known.refusal.as_ref()?.message.clone())),
            certain: inventory.pods_read == PodsRead::All
                || background.is_some_and(|known| known.unscheduled_read),
        }
    }

    fn taint_cause(&self) -> Cause {
        let overdue =
            [self.memory.blocked, self.memory.down].into_iter().flatten().any(Clock::is_expired);
        Cause::Taints { tolerated_before: self.tolerated_before(), overdue }
    }

    /// How many revisions ago the daemon tolerated what is now in its way.
    fn tolerated_before(&self) -> Option<usize> {
        let daemon = self.subject.daemon()?;
        let background = self.judge.inventory.backgrounds.get(&daemon.name)?;
        let tolerates = |own: &Vec<Toleration>| {
            let all = with_controller_tolerations(own, daemon.host_network);
            obstacles(self.judge.node, &all, self.judge.policy).is_empty()
        };
        if background.former_tolerations.as_ref().is_some_and(tolerates) {
            return Some(1);
        }
        let newest_first = background.revisions.values().rev();
        newest_first.map(|revision| &revision.tolerations).position(tolerates).map(|ago| ago.max(1))
    }
}
