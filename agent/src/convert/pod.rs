//! A pod, kept only as far as its role calls for.

use std::sync::Arc;

use jiff::SignedDuration;
use nodemuster_core::{
    ContainerStatus, Containers, DaemonPod, Exit, Health, Name, Operator, Owner, Parent,
    ParentKind, Pod, PodStatus, Role, Scheduling, WaitingPod,
};

use super::{
    Options, scheduling,
    wire::{self, ApiKind, Metadata, Raw, Status},
};

pub fn pod(
    name: Name,
    Raw { metadata, spec, status, .. }: Raw,
    options: Options,
) -> Result<Pod, String> {
    let mut spec = spec.ok_or_else(|| format!("Pod {name} has no spec; is it cut off?"))?;
    let status = status.unwrap_or_default();
    let bound_to = spec.node_name.take().filter(|node| !node.is_empty());
    // A bound pod's spec no longer matters, and most pods are bound.
    let scheduling = match bound_to {
        None => Some(scheduling::take(&mut spec).map_err(|why| format!("Pod {name}: {why}"))?),
        Some(_) => None,
    };

    if let Some(owner) = daemon_owner(&name, &metadata, bound_to.as_deref()) {
        // A sandboxed runtime lays out its cgroups in its own way.
        let keeps_ids = options.container_ids && spec.runtime_class_name.is_none();
        let containers = keeps_ids.then(|| Box::new(containers(&metadata, &status)));
        let status = pod_status(&metadata, status, bound_to.is_some());
        let pod =
            DaemonPod { containers, ..DaemonPod::new(name.clone(), Arc::new(owner), &status) };
        let node = bound_to.or_else(|| target_node(&scheduling?));
        return Ok(Pod { name, node, role: Role::Daemon(pod) });
    }
    let is_gated = spec.scheduling_gates.is_some_and(|gates| !gates.is_empty());
    let is_over = metadata.deletion_timestamp.is_some()
        || matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
    let role = match scheduling {
        Some(scheduling) if !is_gated && !is_over => {
            Role::Waiting(Arc::new(waiting(&name, metadata, scheduling)))
        }
        _ => Role::Other,
    };
    Ok(Pod { name, node: bound_to, role })
}

/// Stands in for a daemon's pod of which only the name, the owner and perhaps the node could be read.
pub fn unreadable_pod(name: Name, raw: &Raw) -> Option<Pod> {
    let node = raw.spec.as_ref().and_then(|spec| spec.node_name.clone());
    let owner = Arc::new(daemon_owner(&name, &raw.metadata, node.as_deref())?);
    let pod = DaemonPod {
        health: Health::Unreadable,
        ..DaemonPod::new(name.clone(), owner, &PodStatus::default())
    };
    Some(Pod { name, node, role: Role::Daemon(pod) })
}

fn daemon_owner(name: &Name, metadata: &Metadata, node: Option<&str>) -> Option<Owner> {
    let mut owners = metadata.owner_references.iter().flatten();
    let is_controlled = owners.any(|owner| owner.controller == Some(true));
    let daemon = metadata
        .owner(ApiKind::DaemonSet)
        .filter(|owner| owner.controller == Some(true) || !is_controlled);
    if let Some(daemon) = daemon {
        return Some(Owner::DaemonSet { name: daemon.beside(name), uid: daemon.uid() });
    }
    let is_mirror =
        metadata.annotations.as_ref().is_some_and(|annotations| annotations.mirror.is_some());
    if is_mirror || metadata.owner(ApiKind::Node).is_some() {
        let own_name = name.name().strip_suffix(node?).and_then(|name| name.strip_suffix('-'));
        return Some(Owner::Kubelet(Name::new(name.namespace(), own_name.unwrap_or(name.name()))));
    }
    let is_orphan = !is_controlled && metadata.label("controller-revision-hash").is_some();
    is_orphan.then(|| Owner::Orphan(scheduling::labels(metadata.labels.clone())))
}

/// The controller pins a new pod to its node by affinity, and leaves the binding to the scheduler.
fn target_node(scheduling: &Scheduling) -> Option<String> {
    let mut names = scheduling.affinity.iter().flatten().flat_map(|term| &term.names);
    names.find(|test| test.operator == Operator::In)?.values.first().cloned()
}

fn waiting(name: &Name, metadata: Metadata, scheduling: Scheduling) -> WaitingPod {
    let parent = |api_kind, kind| {
        metadata.owner(api_kind).map(|owner| Parent {
            kind,
            name: owner.beside(name),
            uid: owner.uid(),
        })
    };
    let job = parent(ApiKind::Job, ParentKind::Job);
    let bundle = metadata.label("operatorframework.io/bundle-unpack-ref").map(str::to_owned);
    // Older releases of OLM do not label an unpack pod as such.
    let is_unpack =
        bundle.is_some() || (job.is_some() && metadata.label("olm.managed") == Some("true"));
    WaitingPod {
        name: name.clone(),
        created: metadata.creation_timestamp,
        scheduling,
        parent: job
            .or_else(|| parent(ApiKind::ReplicationController, ParentKind::ReplicationController)),
        known_helper: is_unpack || metadata.label("openshift.io/deployer-pod-for.name").is_some(),
        bundle,
        uid: metadata.uid.unwrap_or_default(),
        ..WaitingPod::default()
    }
}

fn pod_status(metadata: &Metadata, status: Status, bound: bool) -> PodStatus {
    let ready = status.condition("Ready");
    let scheduled = |is| status.condition("PodScheduled").filter(|scheduled| scheduled.is(is));
    // The timestamp is the end of the grace period, not its start.
    let grace =
        SignedDuration::from_secs(metadata.deletion_grace_period_seconds.unwrap_or_default());
    PodStatus {
        bound,
        awaits_gate: false,
        created: metadata.creation_timestamp,
        deleted: metadata
            .deletion_timestamp
            .map(|deadline| deadline.checked_sub(grace).unwrap_or(deadline)),
        ready: ready.is_some_and(|ready| ready.is("True")),
        ready_changed: ready.and_then(|ready| ready.last_transition_time),
        scheduled: scheduled("True").and_then(|condition| condition.last_transition_time),
        scheduler_message: scheduled("False").and_then(|condition| condition.message.clone()),
        phase: status.phase.unwrap_or_default(),
        reason: status.reason.unwrap_or_default(),
        message: status.message.unwrap_or_default(),
        containers: (status.init_container_statuses.into_iter().chain(status.container_statuses))
            .flatten()
            .map(container_status)
            .collect(),
    }
}

fn container_status(status: wire::ContainerStatus) -> ContainerStatus {
    let state = status.state.unwrap_or_default();
    let exit = state.terminated.or(status.last_state.and_then(|last| last.terminated));
    ContainerStatus {
        name: status.name.unwrap_or_default(),
        ready: status.ready == Some(true),
        restarts: status.restart_count.unwrap_or_default(),
        waiting: state
            .waiting
            .map(|why| (why.reason.unwrap_or_default(), why.message.unwrap_or_default())),
        memory_limit: None,
        started: state.running.and_then(|running| running.started_at),
        last_exit: exit.map(|exit| Exit {
            code: exit.exit_code.unwrap_or_default(),
            reason: exit.reason.unwrap_or_default(),
            at: exit.finished_at,
            started: None,
        }),
    }
}

fn containers(metadata: &Metadata, status: &Status) -> Containers {
    let all = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let running = all.filter(|_| metadata.deletion_timestamp.is_none()).filter_map(|container| {
        container.state.as_ref()?.running.as_ref()?;
        let (_runtime, id) = container.container_id.as_ref()?.split_once("://")?;
        Some((container.name.clone()?, id.to_owned()))
    });
    let static_uid =
        metadata.annotations.as_ref().and_then(|annotations| annotations.static_uid.clone());
    Containers {
        pod_uid: static_uid.or(metadata.uid.clone()).unwrap_or_default(),
        running: running.collect(),
    }
}
