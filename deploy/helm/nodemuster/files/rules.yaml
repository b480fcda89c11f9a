# Alerts for nodemuster. docs/alerts.md explains each one.
#
# A "pair" is one daemon on one node. Each pair is aged by itself, and only then counted into an
# alert. An alert's labels hold neither node nor cause, so it stays the same alert as those change.
#
# Order matters: a rule that reads itself, or a rule below it, sees the previous evaluation.
# `on (cluster, job, instance, pod)` means "from the same target", whatever the target is called.
groups:
  - name: nodemuster
    interval: 1m
    rules:
      # Who speaks for which node.

      # Agents with their node: the address stands in before the first sync, and an agent whose
      # scrapes fail is remembered for as long as it is a target.
      - record: instance:nodemuster_agent:known
        expr: |
          group by (cluster, job, instance, pod, node) (
            (nodemuster_node_condition and on (cluster, job, instance, pod) nodemuster_build_info{component="agent"})
            or on (cluster, job, instance, pod)
            label_replace(nodemuster_build_info{component="agent"}, "node", "$1", "instance", "(.*)")
            or on (cluster, job, instance, pod)
            (instance:nodemuster_agent:known and on (cluster, job, instance, pod) up == 0)
          )

      - record: node:nodemuster_agent:reporting
        expr: |
          group by (cluster, node) (
            instance:nodemuster_agent:known and on (cluster, job, instance, pod) nodemuster_synced == 1
          )

      # The list of nodes, as a current `nodemuster cluster` has it: 1 if Ready, else 0.
      - record: node:nodemuster_ready:listed
        expr: |
          max by (cluster, node) (
            (nodemuster_node_condition{ready="true"} or nodemuster_node_condition * 0)
            and on (cluster, job, instance, pod) nodemuster_build_info{component="cluster"}
            and on (cluster, job, instance, pod) nodemuster_synced == 1
          )

      # Without that list, the agents that Prometheus knows are the best guess.
      - record: node:nodemuster_agent:expected
        expr: |
          group by (cluster, node) (
            node:nodemuster_ready:listed == 1
            or (instance:nodemuster_agent:known unless on (cluster) node:nodemuster_ready:listed)
          )

      # The range carries the time across a restart of `nodemuster cluster`.
      - record: node:nodemuster_agent:silent_since
        expr: |
          min by (cluster, node) (
            last_over_time(node:nodemuster_agent:silent_since[5m]) or node:nodemuster_agent:expected * time()
          )
          and on (cluster, node) node:nodemuster_agent:expected
          unless on (cluster, node) node:nodemuster_agent:reporting

      # Nodes for which nobody has current verdicts. There, an absent gap is no recovery.
      - record: node:nodemuster_verdicts:unknown
        expr: |
          group by (cluster, node) (last_over_time(nodemuster_node_condition[10m]))
          unless on (cluster, node) node:nodemuster_agent:reporting
          unless on (cluster, node) (
            nodemuster_node_agent_ready == 0 and on (cluster, job, instance, pod) nodemuster_synced == 1
          )

      # Gaps: one series a pair, from current sources only. The value is the start time.

      # The last clause keeps a page a page when a new source cannot know that the pod was once there.
      - record: pair:nodemuster_gap:open
        labels:
          severity: page
        expr: |
          bottomk by (cluster, node, ds_namespace, daemonset) (1,
            min by (cluster, node, ds_namespace, daemonset, state, reason, taints) (
              nodemuster_daemon_gap_start_time_seconds{node_ready="true", state!="at-risk"}
              and on (cluster, job, instance, pod) nodemuster_synced == 1
              and (
                nodemuster_daemon_gap_start_time_seconds{required="true"}
                or nodemuster_daemon_gap_start_time_seconds{critical="true", reason!="UntoleratedTaint"}
                or nodemuster_daemon_gap_start_time_seconds{critical="true", displaced="true"}
                or (
                  nodemuster_daemon_gap_start_time_seconds{critical="true"}
                  and on (cluster, node, ds_namespace, daemonset) pair:nodemuster_gap:due{severity="page"}
                )
              )
            )
          )

      - record: pair:nodemuster_gap:open
        labels:
          severity: ticket
        expr: |
          bottomk by (cluster, node, ds_namespace, daemonset) (1,
            min by (cluster, node, ds_namespace, daemonset, state, reason, taints) (
              nodemuster_daemon_gap_start_time_seconds
              and on (cluster, job, instance, pod) nodemuster_synced == 1
              unless on (cluster, node, ds_namespace, daemonset) pair:nodemuster_gap:open{severity="page"}
            )
          )

      # A node where most daemons have a gap is one fault, not one for each daemon.

      - record: node:nodemuster_daemons:wanted
        expr: count by (cluster, node) (group by (cluster, node, ds_namespace, daemonset) (nodemuster_daemon_ready))

      # Gaps that already have a ticket say nothing about the cause of a new page.
      - record: node:nodemuster_gaps:count
        labels:
          severity: page
        expr: |
          count by (cluster, node) (
            pair:nodemuster_gap:open{state!="at-risk"}
            unless on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:due{severity="ticket"}
          )

      - record: node:nodemuster_gaps:count
        labels:
          severity: ticket
        expr: count by (cluster, node) (pair:nodemuster_gap:open)

      # Pairs that the node's alert reports. The choice is fixed once the pair is due, so a node that
      # recovers daemon by daemon opens nothing new. With no agent to count daemons, three is "most".
      - record: pair:nodemuster_gap:folded
        expr: |
          group by (cluster, node, ds_namespace, daemonset, severity) (
            (
              pair:nodemuster_gap:open
              and on (cluster, node, severity) (
                (node:nodemuster_gaps:count > 1) > on (cluster, node) group_left () (last_over_time(node:nodemuster_daemons:wanted[1h]) / 2)
                or (node:nodemuster_gaps:count > 2 unless on (cluster, node) last_over_time(node:nodemuster_daemons:wanted[1h]))
              )
              unless on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:due
            )
            or (pair:nodemuster_gap:folded and on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:due)
          )

      # A pair falls due when it is old enough and was also open three minutes ago: what an agent
      # sees just after an outage has old timestamps, and mostly mends itself. It stays due until a
      # current source has gone five minutes without it.
      - record: pair:nodemuster_gap:due
        expr: |
          (
            pair:nodemuster_gap:open
            and on (cluster, node, ds_namespace, daemonset, severity) (
              (
                (
                  time() - pair:nodemuster_gap:open{severity="page"} >= 5 * 60
                  or time() - pair:nodemuster_gap:open{severity="ticket"} >= 15 * 60
                )
                and on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:open offset 3m
              )
              or pair:nodemuster_gap:due
            )
          )
          or on (cluster, node, ds_namespace, daemonset) (
            (pair:nodemuster_gap:due and on (cluster, node, ds_namespace, daemonset, severity) last_over_time(pair:nodemuster_gap:open[5m]))
            or (pair:nodemuster_gap:due and on (cluster, node) last_over_time(node:nodemuster_verdicts:unknown[5m]))
          )

      - alert: NodemusterDaemonDown
        expr: |
          count by (cluster, ds_namespace, daemonset, severity) (pair:nodemuster_gap:due{severity="page"})
          and on (cluster, ds_namespace, daemonset, severity) (
            pair:nodemuster_gap:due unless on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:folded
          )
        labels:
          severity: page
        annotations:
          summary: '{{ $labels.ds_namespace }}/{{ $labels.daemonset }} is down on {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}'
          description: &daemon-description |-
            {{ $due := printf "pair:nodemuster_gap:due{cluster=%q, ds_namespace=%q, daemonset=%q, severity=%q}" $labels.cluster $labels.ds_namespace $labels.daemonset $labels.severity -}}
            {{ $pairs := query $due | sortByLabel "node" -}}
            Nodes: {{ range $i, $pair := $pairs }}{{ if lt $i 3 }}{{ if $i }}, {{ end }}{{ $pair.Labels.node }}{{ else if eq $i 3 }}, ...{{ end }}{{ end }}
            {{ range printf "sort_desc(topk(3, count by (state, reason, taints) (%s)))" $due | query -}}
            Cause: {{ .Labels.reason }}{{ with .Labels.taints }} {{ . }}{{ end }} ({{ .Labels.state }} on {{ .Value }})
            {{ end -}}
            Next: nodemuster explain {{ printf "%s/%s" $labels.ds_namespace $labels.daemonset | reReplaceAll "[^a-z0-9./-]" "\\$0" }} --node {{ with $pairs }}{{ first . | label "node" }}{{ else }}NODE{{ end }}
          runbook_url: docs/alerts.md#nodemusterdaemondown

      - alert: NodemusterDaemonGap
        expr: |
          count by (cluster, ds_namespace, daemonset, severity) (pair:nodemuster_gap:due{severity="ticket"})
          and on (cluster, ds_namespace, daemonset, severity) (
            pair:nodemuster_gap:due unless on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:folded
          )
        labels:
          severity: ticket
        annotations:
          summary: '{{ $labels.ds_namespace }}/{{ $labels.daemonset }} has a gap on {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}'
          description: *daemon-description
          runbook_url: docs/alerts.md#nodemusterdaemongap

      - alert: NodemusterNodeDaemonsDown
        expr: |
          count by (cluster, severity) (
            group by (cluster, node, severity) (
              pair:nodemuster_gap:folded{severity="page"}
              and on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:due
            )
          )
        labels:
          severity: page
        annotations:
          summary: 'Most daemons are down on {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}'
          description: &node-description |-
            {{ $due := printf "pair:nodemuster_gap:due{cluster=%q, severity=%q} and ignoring (state, reason, taints) pair:nodemuster_gap:folded" $labels.cluster $labels.severity -}}
            {{ $nodes := printf "group by (node) (%s)" $due | query | sortByLabel "node" -}}
            {{ $daemons := printf "group by (daemon) (label_join(%s, 'daemon', '/', 'ds_namespace', 'daemonset'))" $due | query | sortByLabel "daemon" -}}
            Nodes: {{ range $i, $node := $nodes }}{{ if lt $i 3 }}{{ if $i }}, {{ end }}{{ $node.Labels.node }}{{ else if eq $i 3 }}, ...{{ end }}{{ end }}
            Daemons: {{ range $i, $daemon := $daemons }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ $daemon.Labels.daemon }}{{ else if eq $i 5 }}, ...{{ end }}{{ end }}
            {{ range printf "sort_desc(topk(3, count by (state, reason, taints) (group by (node, state, reason, taints) (%s))))" $due | query -}}
            Cause: {{ .Labels.reason }}{{ with .Labels.taints }} {{ . }}{{ end }} ({{ .Labels.state }} on {{ .Value }})
            {{ end -}}
            Next: kubectl describe node {{ with $nodes }}{{ first . | label "node" }}{{ else }}NODE{{ end }}
          runbook_url: docs/alerts.md#nodemusternodedaemonsdown

      # The wait lets a node that has just paged finish recovering.
      - alert: NodemusterNodeGaps
        expr: |
          count by (cluster, severity) (
            group by (cluster, node, severity) (
              pair:nodemuster_gap:folded{severity="ticket"}
              and on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:due
              unless on (cluster, node) pair:nodemuster_gap:folded{severity="page"}
            )
          )
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'Most daemons have a gap on {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}'
          description: *node-description
          runbook_url: docs/alerts.md#nodemusternodegaps

      # The watcher itself.

      # With no target left at all, NodemusterAbsent speaks instead.
      - record: node:nodemuster_agent:overdue
        labels:
          severity: page
        expr: |
          time() - node:nodemuster_agent:silent_since >= 15 * 60
          and on (cluster) (
            count by (cluster) (time() - node:nodemuster_agent:silent_since >= 15 * 60)
            > count by (cluster) (node:nodemuster_agent:expected) / 2
          )
          and on (cluster) nodemuster_build_info

      # Only the list of nodes tells a dead agent from a lost node. A node that lacks most daemons
      # has its own alert, which will do while `nodemuster cluster` speaks for the node.
      - record: node:nodemuster_agent:overdue
        labels:
          severity: ticket
        expr: |
          time() - node:nodemuster_agent:silent_since >= 15 * 60
          and on (cluster, node) (
            node:nodemuster_ready:listed
            or (instance:nodemuster_agent:known and on (cluster, job, instance, pod) nodemuster_synced == 0)
          )
          unless on (cluster, node) (pair:nodemuster_gap:folded unless on (cluster, node) node:nodemuster_verdicts:unknown)
          unless on (cluster) node:nodemuster_agent:overdue{severity="page"}

      - alert: NodemusterMostAgentsSilent
        expr: count by (cluster, severity) (node:nodemuster_agent:overdue{severity="page"})
        keep_firing_for: 5m
        labels:
          severity: page
        annotations:
          summary: 'nodemuster is blind on most of the cluster: {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}'
          description: &silent-description |-
            {{ $silent := printf "node:nodemuster_agent:overdue{cluster=%q, severity=%q}" $labels.cluster $labels.severity -}}
            {{ $stale := "(instance:nodemuster_agent:known and on (cluster, job, instance, pod) nodemuster_synced == 0)" -}}
            Nodes: {{ range $i, $node := query $silent | sortByLabel "node" }}{{ if lt $i 3 }}{{ if $i }}, {{ end }}{{ $node.Labels.node }}{{ else if eq $i 3 }}, ...{{ end }}{{ end }}
            {{ with printf "%s unless on (cluster, node) %s" $silent $stale | query -}}
            Cause: the agent is not running or not scraped (on {{ len . }})
            {{ end -}}
            {{ with printf "%s and on (cluster, node) %s" $silent $stale | query -}}
            Cause: the agent's view of the API server is stale (on {{ len . }})
            {{ end -}}
            Next: kubectl get pods -A -o wide -l app.kubernetes.io/name=nodemuster
          runbook_url: docs/alerts.md#nodemustermostagentssilent

      - alert: NodemusterAgentSilent
        expr: count by (cluster, severity) (node:nodemuster_agent:overdue{severity="ticket"})
        keep_firing_for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'No nodemuster agent reports for {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}'
          description: *silent-description
          runbook_url: docs/alerts.md#nodemusteragentsilent

      - record: install:nodemuster_targets:count
        expr: count by (cluster) (nodemuster_build_info)

      # Where one Prometheus holds many clusters, each is missed for a day after it was last seen.
      - alert: NodemusterAbsent
        expr: |
          (group by (cluster) (last_over_time(install:nodemuster_targets:count[24h])) unless on (cluster) nodemuster_build_info)
          or (absent(nodemuster_build_info) unless on () last_over_time(install:nodemuster_targets:count[24h]))
        for: 10m
        labels:
          severity: page
        annotations:
          summary: Prometheus scrapes no nodemuster target
          description: |-
            Cause: nodemuster is not running or not scraped, so no daemon on any node is watched
            Next: kubectl get pods -A -o wide -l app.kubernetes.io/name=nodemuster
          runbook_url: docs/alerts.md#nodemusterabsent

  - name: nodemuster-inputs
    interval: 1m
    rules:
      - alert: NodemusterIgnoreRuleExpired
        expr: max by (cluster) (nodemuster_config_rules{status="expired"}) > 0
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: ticket
        annotations:
          summary: '{{ $value }} ignore rule{{ if gt $value 1.0 }}s have{{ else }} has{{ end }} expired'
          description: |-
            Cause: the `until` day has passed, so the gaps that were accepted count again
            Next: nodemuster check --config nodemuster.yaml
          runbook_url: docs/alerts.md#nodemusterignoreruleexpired

      - alert: NodemusterConfigRejected
        expr: count by (cluster) (nodemuster_config_last_reload_successful == 0)
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: ticket
        annotations:
          summary: '{{ $value }} nodemuster pod{{ if gt $value 1.0 }}s{{ end }} cannot load the new config'
          description: |-
            Cause: the config has an error; the last good one is in force, and a restarted pod will not start
            Next: nodemuster check --config nodemuster.yaml
          runbook_url: docs/alerts.md#nodemusterconfigrejected

      - alert: NodemusterObjectsUnreadable
        expr: max by (cluster) (min_over_time(nodemuster_unreadable_objects[15m]) and nodemuster_unreadable_objects offset 15m) > 0
        keep_firing_for: 20m
        labels:
          severity: ticket
        annotations:
          summary: 'nodemuster cannot read {{ $value }} API object{{ if gt $value 1.0 }}s{{ end }}'
          description: |-
            Cause: an object does not parse, and the verdicts that depend on it stand still
            Next: nodemuster check
          runbook_url: docs/alerts.md#nodemusterobjectsunreadable

      - alert: NodemusterCgroupsUnreadable
        expr: |
          count by (cluster) (
            max_over_time(nodemuster_cgroups_readable[15m]) == 0 and nodemuster_cgroups_readable offset 15m and nodemuster_cgroups_readable
          )
        keep_firing_for: 20m
        labels:
          severity: ticket
        annotations:
          summary: 'nodemuster cannot read the cgroups of {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}'
          description: |-
            Cause: the mount is unreadable or its layout unknown, so NotOnNode goes unseen there
            Next: kubectl get pods -A -o wide -l app.kubernetes.io/name=nodemuster
          runbook_url: docs/alerts.md#nodemustercgroupsunreadable

  # Leave this group out if you run the agents alone.
  - name: nodemuster-cluster
    interval: 1m
    rules:
      # While no agent is current either, the fault is the API server's or the whole install's.
      - alert: NodemusterClusterSilent
        expr: |
          group by (cluster) (nodemuster_synced == 1)
          unless on (cluster) (
            nodemuster_build_info{component="cluster"} and on (cluster, job, instance, pod) nodemuster_synced == 1
          )
        for: 15m
        labels:
          severity: ticket
        annotations:
          summary: '`nodemuster cluster` does not report, so helpers and nodes without an agent go unwatched'
          description: |-
            Cause: {{ if printf "nodemuster_build_info{cluster=%q, component='cluster'}" $labels.cluster | query }}its view of the API server is stale{{ else }}it is not running or not scraped{{ end }}
            Next: kubectl get pods -A -o wide -l app.kubernetes.io/name=nodemuster,app.kubernetes.io/component=cluster
          runbook_url: docs/alerts.md#nodemusterclustersilent

      # A frozen helper keeps the alert open, and cannot open it.
      - alert: NodemusterHelperUnplaceable
        expr: |
          count by (cluster, helper_namespace) (
            group by (cluster, helper_namespace, kind, name) (
              (
                time() - nodemuster_helper_unplaceable_start_time_seconds >= 5 * 60
                and on (cluster, job, instance, pod) nodemuster_synced == 1
              )
              or (
                nodemuster_helper_unplaceable_start_time_seconds
                and on (cluster, helper_namespace) ALERTS{alertname="NodemusterHelperUnplaceable", alertstate="firing"}
              )
            )
          )
        keep_firing_for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'Taints keep {{ $value }} helper{{ if gt $value 1.0 }}s{{ end }} in {{ $labels.helper_namespace }} off every node'
          description: |-
            {{ $helpers := printf "group by (kind, name, taints) (nodemuster_helper_unplaceable_start_time_seconds{cluster=%q, helper_namespace=%q})" $labels.cluster $labels.helper_namespace -}}
            {{ range $i, $helper := query $helpers | sortByLabel "name" }}{{ if lt $i 3 -}}
            Cause: {{ $helper.Labels.kind }} {{ $helper.Labels.name }} does not tolerate {{ $helper.Labels.taints }}
            {{ end }}{{ end -}}
            Next: nodemuster check
          runbook_url: docs/alerts.md#nodemusterhelperunplaceable
