//! `agent`: judges its own node for good.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use anyhow::Result;
use jiff::Timestamp;
use nodemuster_core::{Finding, Inventory, Object, PodsRead, Reason, Report, State, notes::Scope};
use tokio::time::Instant;

use super::serve::{Judge, LOOKUP_BUDGET, Role, serve};
use crate::{
    cli::{self, Input},
    failure::failure,
    pace::secs,
    sink::{events::Chronicle, http::Published},
    source::{
        cgroups::Cgroups,
        live::{
            Api, Resource, View,
            evidence::{Query, Schedule},
            follow_daemons, mirror,
        },
    },
    wire,
};

const CGROUP_POLL: Duration = secs(5);

pub async fn run(input: &Input, args: &cli::Agent) -> Result<()> {
    let cgroups = args.cgroup_root.clone().zip(args.pod_uid.clone());
    let agent = Agent {
        node: args.node_name.clone(),
        relist: args.relist,
        cgroups: cgroups.map(|(root, own_pod)| (Cgroups::new(root, own_pod), Instant::now())),
        unscheduled: Schedule::default(),
        chronicle: Chronicle::default(),
        has_judged: false,
        is_unregistered: false,
    };
    serve(input, &args.serving, agent).await
}

struct Agent {
    node: String,
    relist: Duration,
    /// With the time at which to read them next.
    cgroups: Option<(Cgroups, Instant)>,
    unscheduled: Schedule,
    chronicle: Chronicle,
    has_judged: bool,
    is_unregistered: bool,
}

impl Role for Agent {
    const COMPONENT: &'static str = "agent";
    const SCOPE: Scope = Scope::OneNode;
    const PODS_READ: PodsRead = PodsRead::Bound;
    const EVENT_LIMIT: (u32, Duration) = (20, secs(6));
    const REST: u32 = 4;

    fn instance(&self) -> String {
        self.node.clone()
    }

    fn follow(&self, api: &Rc<Api>, view: &Rc<View>) {
        let pods =
            Resource::new(&wire::pod::KIND).cached().with_container_ids(self.cgroups.is_some());
        mirror(
            api,
            view,
            Resource::new(&wire::node::KIND).with_fields(format!("metadata.name={}", self.node)),
        );
        mirror(api, view, pods.with_fields(format!("spec.nodeName={}", self.node)));
        follow_daemons(api, view, self.relist);
    }

    fn narrow(&self, inventory: &mut Inventory) -> Result<()> {
        inventory.keep_only_node(&self.node);
        inventory.node(&self.node).map(drop).ok_or_else(|| self.unknown_node("the input"))
    }

    async fn judge(&mut self, judge: &mut Judge) -> Result<Option<Published>> {
        if !self.has_node(judge)? {
            return Ok(None);
        }
        self.read_cgroups(judge);
        if !self.has_judged {
            let Some(report) = judge.update() else { return Ok(None) };
            self.has_judged = true;
            let settle = judge.shared.policy().settle;
            // A node younger than `settle` has had no time for an excuse to run out.
            let is_young = |finding: &Finding| {
                let created = finding.node.as_ref().and_then(|node| node.created);
                created.is_some_and(|created| Timestamp::now().duration_since(created) < settle)
            };
            let troubled = report
                .pairs()
                .filter(|f| f.is_gap() || (f.state == State::Settling && !is_young(f)));
            judge.recall(&troubled.collect::<Vec<_>>()).await;
        }
        self.look_for_unscheduled_pods(judge).await;
        let report = if self.has_node(judge)? { judge.update() } else { None };
        // A gap may have opened since the trial.
        self.unscheduled.want_too(report.iter().flat_map(searches).collect());
        Ok(report.map(|report| Published::new(report, None)))
    }

    fn next_due(&self) -> Option<Instant> {
        let cgroups = self.cgroups.as_ref().map(|(_, due)| *due);
        [cgroups, self.unscheduled.next_due(), self.chronicle.next_due()]
            .into_iter()
            .flatten()
            .min()
    }

    fn agents(&self, _: &Inventory) -> Option<BTreeMap<String, bool>> {
        None
    }

    fn announce(&mut self, published: &Published, judge: &Judge) {
        judge.outbox.hold(self.chronicle.update(&published.report, |_| true, &judge.outbox));
    }
}

impl Agent {
    fn unknown_node(&self, place: &str) -> anyhow::Error {
        failure(
            format!("there is no node {:?} in {place}", self.node),
            "set --node-name or NODE_NAME to the pod's spec.nodeName",
        )
    }

    /// A node that was never there is a mistake. One that is deleted may register again.
    fn has_node(&mut self, judge: &Judge) -> Result<bool> {
        let view = &judge.shared.view;
        if !view.is_current() || !view.unreadable_names(nodemuster_core::Kind::Node).is_empty() {
            return Ok(false);
        }
        let is_unregistered = view.inventory().node(&self.node).is_none();
        if is_unregistered && !self.has_judged {
            return Err(self.unknown_node(&judge.api.place));
        }
        if is_unregistered && !self.is_unregistered {
            tracing::warn!(
                node = self.node,
                "the node was deleted; verdicts stand still until it registers again"
            );
        }
        self.is_unregistered = is_unregistered;
        Ok(!is_unregistered)
    }

    fn read_cgroups(&mut self, judge: &Judge) {
        let Some((cgroups, due)) = self.cgroups.as_mut().filter(|(_, due)| *due <= Instant::now())
        else {
            return;
        };
        *due = Instant::now() + CGROUP_POLL;
        let mut inventory = judge.shared.view.inventory();
        let vanished = cgroups.vanished(
            inventory.pods_on(&self.node).iter().filter_map(|pod| pod.containers.as_deref()),
        );
        if judge.shared.cgroups_readable.replace(Some(vanished.is_ok())) != Some(false)
            && let Err(error) = &vanished
        {
            tracing::warn!(%error, "cannot read the node's cgroups, so NotOnNode is not judged");
        }
        inventory.set_vanished(&self.node, vanished.unwrap_or_default(), Timestamp::now());
    }

    /// A watch on the node's pods never shows one that waits for the scheduler. A trial verdict
    /// tells where that matters, so that the real one is right the first time.
    async fn look_for_unscheduled_pods(&mut self, judge: &Judge) {
        let view = &judge.shared.view;
        if !view.is_current() {
            return;
        }
        let trial =
            judge.muster.preview(&view.inventory(), &judge.shared.policy(), Timestamp::now());
        let dropped =
            self.unscheduled.want(searches(&trial)).into_iter().map(|query| (query, None));
        let answers = self.unscheduled.fetch(&judge.api, LOOKUP_BUDGET).await;

        for (query, objects) in
            dropped.chain(answers.into_iter().map(|(query, objects)| (query, Some(objects))))
        {
            let Query::Unscheduled { daemon, .. } = query else { continue };
            let pods = objects.map(|objects| {
                objects
                    .into_iter()
                    .filter_map(
                        |object| if let Object::Pod(pod) = object { Some(pod) } else { None },
                    )
                    .collect()
            });
            view.inventory().set_unscheduled(&daemon, &self.node, pods);
        }
    }
}

/// The searches for an unscheduled pod that `report` calls for.
fn searches(report: &Report) -> BTreeSet<Query> {
    let podless = report.pairs().filter(|finding| {
        finding.state != State::Settling
            && matches!(finding.reason(), Some(Reason::NotCreated | Reason::Unschedulable))
    });
    podless.filter_map(|finding| Some(Query::unscheduled(finding.subject.daemon()?))).collect()
}
