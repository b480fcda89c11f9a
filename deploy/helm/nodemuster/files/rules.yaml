# Alerts for nodemuster. docs/alerts.md explains each one.
#
# A "pair" is one daemon on one node. Each pair is aged by itself, and only then counted into an
# alert. An alert's labels hold neither node nor cause, so it stays the same alert as those change.
# When it spreads to another pool or cause, a second alert of the same name, with those labels, notifies again.
#
# For other severities, labels or links, write your own copy with `scripts/render rules`.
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

      # The same for the gaps that only `nodemuster cluster` sees.
      - record: install:nodemuster_verdicts:unknown
        expr: |
          group by (cluster) (last_over_time(nodemuster_build_info{component="cluster"}[10m]))
          unless on (cluster) (
            nodemuster_build_info{component="cluster"} and on (cluster, job, instance, pod) nodemuster_synced == 1
          )

      # One series a node, also while sources disagree or an older version names no pool.
      - record: node:nodemuster_pool:info
        expr: |
          topk by (cluster, node) (1,
            max by (cluster, node, pool) (nodemuster_node_info and on (cluster, job, instance, pod) nodemuster_synced == 1)
          )
          or on (cluster, node) topk by (cluster, node) (1, max by (cluster, node, pool) (nodemuster_node_info))
          or on (cluster, node) group by (cluster, node) (nodemuster_daemon_gap_start_time_seconds)

      # Gaps: one series a pair, from current sources only. The value is the start time.

      # Deleting a DaemonSet is usually meant, and a selector that matches nothing is not.
      - record: pair:nodemuster_gap:open
        labels:
          severity: page
        expr: |
          bottomk by (cluster, node, ds_namespace, daemonset) (1,
            min by (cluster, node, ds_namespace, daemonset, state, reason, taints, required, critical) (
              nodemuster_daemon_gap_start_time_seconds{node_ready="true", state!="at-risk"}
              and on (cluster, job, instance, pod) nodemuster_synced == 1
              and (
                nodemuster_daemon_gap_start_time_seconds{required="true"}
                or nodemuster_daemon_gap_start_time_seconds{critical="true", reason!~"UntoleratedTaint|Withdrawn"}
                or nodemuster_daemon_gap_start_time_seconds{critical="true", reason="UntoleratedTaint", displaced="true"}
                or (
                  nodemuster_daemon_gap_start_time_seconds{critical="true", reason="Withdrawn"}
                  unless on (cluster, ds_namespace, daemonset) nodemuster_daemonset_withdrawn{deleted="true"}
                )
              )
            )
          )
          * on (cluster, node) group_left (pool) node:nodemuster_pool:info

      - record: pair:nodemuster_gap:open
        labels:
          severity: ticket
        expr: |
          bottomk by (cluster, node, ds_namespace, daemonset) (1,
            min by (cluster, node, ds_namespace, daemonset, state, reason, taints, required, critical) (
              nodemuster_daemon_gap_start_time_seconds
              and on (cluster, job, instance, pod) nodemuster_synced == 1
              unless on (cluster, node, ds_namespace, daemonset) pair:nodemuster_gap:open{severity="page"}
            )
          )
          * on (cluster, node) group_left (pool) node:nodemuster_pool:info

      # A node where most daemons have a gap is one fault, not one for each daemon.
      # A withdrawn daemon is gone from every node, and so says nothing about any one of them.

      - record: node:nodemuster_daemons:wanted
        expr: count by (cluster, node) (group by (cluster, node, ds_namespace, daemonset) (nodemuster_daemon_ready))

      # Gaps that already have a ticket say nothing about the cause of a new page.
      - record: node:nodemuster_gaps:count
        labels:
          severity: page
        expr: |
          count by (cluster, node) (
            pair:nodemuster_gap:open{state!="at-risk", reason!="Withdrawn"}
            unless on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:due{severity="ticket"}
          )

      - record: node:nodemuster_gaps:count
        labels:
          severity: ticket
        expr: count by (cluster, node) (pair:nodemuster_gap:open{reason!="Withdrawn"})

      # Pairs that the node's alert reports. The choice is fixed once the pair is due, so a node that
      # recovers daemon by daemon opens nothing new. With no agent to count daemons, three is "most".
      - record: pair:nodemuster_gap:folded
        expr: |
          group by (cluster, node, ds_namespace, daemonset, severity) (
            (
              pair:nodemuster_gap:open{reason!="Withdrawn"}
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
            or (
              (
                pair:nodemuster_gap:due{reason=~"Withdrawn|StaticPodAbsent|NotRegistered|RolloutStuck"}
                or (pair:nodemuster_gap:due unless on (cluster, node) last_over_time(nodemuster_node_condition[15m]))
              )
              and on (cluster) last_over_time(install:nodemuster_verdicts:unknown[5m])
            )
          )

      # An open alert must not hide the next outage.

      # The pools and causes behind each alert. Those of the nodes' alerts have no `daemonset`.
      - record: cause:nodemuster_gap:due
        expr: |
          group by (cluster, ds_namespace, daemonset, severity, pool, reason, taints) (
            pair:nodemuster_gap:due{pool!=""}
            unless on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:folded
          )
          or group by (cluster, severity, pool, reason, taints) (
            pair:nodemuster_gap:due{pool!=""}
            and on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:folded
            unless (pair:nodemuster_gap:due{severity="ticket"} and on (cluster, node) pair:nodemuster_gap:folded{severity="page"})
          )

      # The range keeps a cause that comes and goes from looking new each time.
      - record: cause:nodemuster_gap:due_since
        expr: |
          (last_over_time(cause:nodemuster_gap:due_since[15m]) or cause:nodemuster_gap:due * time())
          and cause:nodemuster_gap:due

      - record: alert:nodemuster_gap:due_since
        expr: |
          (alert:nodemuster_gap:due_since or max by (cluster, ds_namespace, daemonset, severity) (cause:nodemuster_gap:due) * time())
          and on (cluster, ds_namespace, daemonset, severity) cause:nodemuster_gap:due

      # A pool or a cause that has lasted, and came too late for the alert's first notification.
      - record: cause:nodemuster_gap:spread
        expr: |
          (
            cause:nodemuster_gap:due_since
            > on (cluster, ds_namespace, daemonset, severity) group_left () (alert:nodemuster_gap:due_since + 2 * 60)
            and on (cluster, severity, pool, reason, taints) pair:nodemuster_gap:open offset 3m
          )
          or (
            cause:nodemuster_gap:spread
            and last_over_time(cause:nodemuster_gap:due[15m])
            and on (cluster, ds_namespace, daemonset, severity, pool) cause:nodemuster_gap:due
          )

      - alert: NodemusterDaemonDown
        expr: |
          count by (cluster, ds_namespace, daemonset, severity) (pair:nodemuster_gap:due{severity="page"})
          and on (cluster, ds_namespace, daemonset, severity) (
            pair:nodemuster_gap:due unless on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:folded
          )
          or cause:nodemuster_gap:spread{severity="page", daemonset!=""}
        labels:
          severity: page
        annotations:
          summary: >-
            {{ if $labels.reason -}}
            {{ $labels.ds_namespace }}/{{ $labels.daemonset }} is now also down in pool {{ $labels.pool }}: {{ $labels.reason }}
            {{- else -}}
            {{ $labels.ds_namespace }}/{{ $labels.daemonset }} is down on {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}
            {{- end }}
          # sortByLabel is stable, so the last sort decides first.
          description: &daemon-description |-
            {{ $own := printf "ds_namespace=%q, daemonset=%q, severity=%q,cluster=%q" $labels.ds_namespace $labels.daemonset $labels.severity $labels.cluster -}}
            {{ $due := printf "pair:nodemuster_gap:due{%s}" $own -}}
            {{ $spread := printf "cause:nodemuster_gap:spread{%s}" $own -}}
            {{ $latest := printf "(%[1]s == scalar(max(%[1]s)))" $spread -}}
            {{ if $labels.reason }}{{ $latest = printf "cause:nodemuster_gap:spread{%s, pool=%q, reason=%q, taints=%q}" $own $labels.pool $labels.reason $labels.taints }}{{ end -}}
            {{ $latestFirst := "group by (%[1]s) (%[2]s and on (pool, reason, taints) %[3]s) or on (%[1]s) label_replace(group by (%[1]s) (%[2]s), 'rank', '1', '', '')" -}}
            {{ $pools := printf $latestFirst "pool" $due $latest | query | sortByLabel "pool" | sortByLabel "rank" -}}
            {{ $nodes := printf $latestFirst "node" $due $latest | query | sortByLabel "node" | sortByLabel "rank" -}}
            {{ $counts := printf "count by (state, reason, taints) (group by (node, state, reason, taints) (%s))" $due -}}
            {{ $causes := printf "sort_desc(%[1]s and on (reason, taints) %[2]s) or on (state, reason, taints) sort_desc(%[1]s)" $counts $latest | query -}}
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            {{ if and $pools (first $pools | label "pool") }}Pools: {{ range $i, $one := $pools }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ $one.Labels.pool }}{{ else if eq $i 5 }}, ...{{ end }}{{ end }}{{ "\n" }}{{ end -}}
            Nodes: {{ range $i, $one := $nodes }}{{ if lt $i 3 }}{{ if $i }}, {{ end }}{{ $one.Labels.node }}{{ else if eq $i 3 }}, ...{{ end }}{{ end }}
            {{ range $i, $cause := $causes }}{{ if lt $i 3 -}}
            Cause: {{ .Labels.reason }}{{ with .Labels.taints }} {{ . }}{{ end }} ({{ .Labels.state }} on {{ .Value }})
            {{ end }}{{ end -}}
            Next: nodemuster explain {{ printf "%s/%s" $labels.ds_namespace $labels.daemonset | reReplaceAll "[^a-z0-9./-]" "\\$0" }} --node {{ with $nodes }}{{ first . | label "node" }}{{ else }}NODE{{ end }} --installed-config
          dashboard_url: &daemon-dashboard /d/nodemuster-daemon?var-cluster={{ urlquery $labels.cluster }}&var-daemon={{ urlquery $labels.ds_namespace "/" $labels.daemonset }}
          runbook_url: docs/alerts.md#nodemusterdaemondown

      - alert: NodemusterDaemonGap
        expr: |
          count by (cluster, ds_namespace, daemonset, severity) (pair:nodemuster_gap:due{severity="ticket"})
          and on (cluster, ds_namespace, daemonset, severity) (
            pair:nodemuster_gap:due unless on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:folded
          )
          or cause:nodemuster_gap:spread{severity="ticket", daemonset!=""}
        labels:
          severity: ticket
        annotations:
          summary: >-
            {{ if $labels.reason -}}
            {{ $labels.ds_namespace }}/{{ $labels.daemonset }} now also has a gap in pool {{ $labels.pool }}: {{ $labels.reason }}
            {{- else -}}
            {{ $labels.ds_namespace }}/{{ $labels.daemonset }} has a gap on {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}
            {{- end }}
          description: *daemon-description
          dashboard_url: *daemon-dashboard
          runbook_url: docs/alerts.md#nodemusterdaemongap

      - alert: NodemusterNodeDaemonsDown
        expr: |
          count by (cluster, severity) (
            group by (cluster, node, severity) (
              pair:nodemuster_gap:folded{severity="page"}
              and on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:due
            )
          )
          or cause:nodemuster_gap:spread{severity="page", daemonset=""}
        labels:
          severity: page
        annotations:
          summary: >-
            {{ if $labels.reason -}}
            Most daemons are now also down on nodes in pool {{ $labels.pool }}: {{ $labels.reason }}
            {{- else -}}
            Most daemons are down on {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}
            {{- end }}
          description: &node-description |-
            {{ $own := printf "daemonset='', severity=%q,cluster=%q" $labels.severity $labels.cluster -}}
            {{ $folded := "(pair:nodemuster_gap:due{cluster=%q, severity=%q, %s} and on (cluster, node, ds_namespace, daemonset, severity) pair:nodemuster_gap:folded)" -}}
            {{ $due := printf $folded $labels.cluster $labels.severity "" -}}
            {{ $ranked := "label_replace(group by (daemon) (label_join(%s, 'daemon', '/', 'ds_namespace', 'daemonset')), 'rank', '%d', '', '')" -}}
            {{ $required := printf $ranked (printf $folded $labels.cluster $labels.severity "required='true'") 1 -}}
            {{ $critical := printf $ranked (printf $folded $labels.cluster $labels.severity "critical='true'") 2 -}}
            {{ $daemons := printf "%s or on (daemon) %s or on (daemon) %s" $required $critical (printf $ranked $due 3) | query | sortByLabel "daemon" | sortByLabel "rank" -}}
            {{ $spread := printf "cause:nodemuster_gap:spread{%s}" $own -}}
            {{ $latest := printf "(%[1]s == scalar(max(%[1]s)))" $spread -}}
            {{ if $labels.reason }}{{ $latest = printf "cause:nodemuster_gap:spread{%s, pool=%q, reason=%q, taints=%q}" $own $labels.pool $labels.reason $labels.taints }}{{ end -}}
            {{ $latestFirst := "group by (%[1]s) (%[2]s and on (pool, reason, taints) %[3]s) or on (%[1]s) label_replace(group by (%[1]s) (%[2]s), 'rank', '1', '', '')" -}}
            {{ $pools := printf $latestFirst "pool" $due $latest | query | sortByLabel "pool" | sortByLabel "rank" -}}
            {{ $nodes := printf $latestFirst "node" $due $latest | query | sortByLabel "node" | sortByLabel "rank" -}}
            {{ $counts := printf "count by (state, reason, taints) (group by (node, state, reason, taints) (%s))" $due -}}
            {{ $causes := printf "sort_desc(%[1]s and on (reason, taints) %[2]s) or on (state, reason, taints) sort_desc(%[1]s)" $counts $latest | query -}}
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            {{ if and $pools (first $pools | label "pool") }}Pools: {{ range $i, $one := $pools }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ $one.Labels.pool }}{{ else if eq $i 5 }}, ...{{ end }}{{ end }}{{ "\n" }}{{ end -}}
            Nodes: {{ range $i, $one := $nodes }}{{ if lt $i 3 }}{{ if $i }}, {{ end }}{{ $one.Labels.node }}{{ else if eq $i 3 }}, ...{{ end }}{{ end }}
            Daemons: {{ range $i, $one := $daemons }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ $one.Labels.daemon }}{{ else if eq $i 5 }}, ...{{ end }}{{ end }}
            {{ range $i, $cause := $causes }}{{ if lt $i 3 -}}
            Cause: {{ .Labels.reason }}{{ with .Labels.taints }} {{ . }}{{ end }} ({{ .Labels.state }} on {{ .Value }})
            {{ end }}{{ end -}}
            Next: nodemuster explain --node {{ with $nodes }}{{ first . | label "node" }}{{ else }}NODE{{ end }} --installed-config
          dashboard_url: &fleet-dashboard /d/nodemuster-fleet?var-cluster={{ urlquery $labels.cluster }}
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
          or cause:nodemuster_gap:spread{severity="ticket", daemonset=""}
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: >-
            {{ if $labels.reason -}}
            Most daemons now also have a gap on nodes in pool {{ $labels.pool }}: {{ $labels.reason }}
            {{- else -}}
            Most daemons have a gap on {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}
            {{- end }}
          description: *node-description
          dashboard_url: *fleet-dashboard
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
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            {{ with printf "group by (pool) (node:nodemuster_pool:info{pool!=''} and on (cluster, node) %s)" $silent | query | sortByLabel "pool" }}Pools: {{ range $i, $one := . }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ $one.Labels.pool }}{{ else if eq $i 5 }}, ...{{ end }}{{ end }}{{ "\n" }}{{ end -}}
            Nodes: {{ range $i, $node := query $silent | sortByLabel "node" }}{{ if lt $i 3 }}{{ if $i }}, {{ end }}{{ $node.Labels.node }}{{ else if eq $i 3 }}, ...{{ end }}{{ end }}
            {{ with printf "%s unless on (cluster, node) %s" $silent $stale | query -}}
            Cause: the agent is not running or not scraped (on {{ len . }})
            {{ end -}}
            {{ with printf "%s and on (cluster, node) %s" $silent $stale | query -}}
            Cause: the agent's view of the API server is stale (on {{ len . }})
            {{ end -}}
            Next: kubectl get pods -A -o wide -l app.kubernetes.io/name=nodemuster
          dashboard_url: &health-dashboard /d/nodemuster-health?var-cluster={{ urlquery $labels.cluster }}
          runbook_url: docs/alerts.md#nodemustermostagentssilent

      - alert: NodemusterAgentSilent
        expr: count by (cluster, severity) (node:nodemuster_agent:overdue{severity="ticket"})
        keep_firing_for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'No nodemuster agent reports for {{ $value }} node{{ if gt $value 1.0 }}s{{ end }}'
          description: *silent-description
          dashboard_url: *health-dashboard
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
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            Cause: nodemuster is not running or not scraped, so no daemon on any node is watched
            Next: kubectl get pods -A -o wide -l app.kubernetes.io/name=nodemuster
          dashboard_url: *health-dashboard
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
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            Cause: the `until` day has passed, so the gaps that were accepted count again
            Next: nodemuster check --installed-config
          dashboard_url: *health-dashboard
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
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            Cause: the config has an error; the last good one is in force, and a restarted pod will not start
            Next: nodemuster check --installed-config
          dashboard_url: *health-dashboard
          runbook_url: docs/alerts.md#nodemusterconfigrejected

      - alert: NodemusterObjectsUnreadable
        expr: max by (cluster) (min_over_time(nodemuster_unreadable_objects[15m]) and nodemuster_unreadable_objects offset 15m) > 0
        keep_firing_for: 20m
        labels:
          severity: ticket
        annotations:
          summary: 'nodemuster cannot read {{ $value }} API object{{ if gt $value 1.0 }}s{{ end }}'
          description: |-
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            Cause: an object does not parse, and the results that depend on it are not updated
            Next: nodemuster check --installed-config
          dashboard_url: *health-dashboard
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
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            Cause: the mount is unreadable or its layout unknown, so NotOnNode goes unseen there
            Next: kubectl get pods -A -o wide -l app.kubernetes.io/name=nodemuster
          dashboard_url: *health-dashboard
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
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            Cause: {{ if printf "nodemuster_build_info{cluster=%q, component='cluster'}" $labels.cluster | query }}its view of the API server is stale{{ else }}it is not running or not scraped{{ end }}
            Next: kubectl get pods -A -o wide -l app.kubernetes.io/name=nodemuster,app.kubernetes.io/component=cluster
          dashboard_url: *health-dashboard
          runbook_url: docs/alerts.md#nodemusterclustersilent

      # Helpers and Deployments. A frozen result keeps its alert open, and cannot open it.

      - record: workload:nodemuster_gap:due
        labels:
          state: unplaceable
        expr: |
          group by (cluster, helper_namespace, kind, name, taints) (
            (time() - nodemuster_helper_unplaceable_start_time_seconds >= 5 * 60 and on (cluster, job, instance, pod) nodemuster_synced == 1)
            or (
              nodemuster_helper_unplaceable_start_time_seconds
              and on (cluster, helper_namespace, name) last_over_time(workload:nodemuster_gap:due{state="unplaceable"}[5m])
            )
          )

      - record: workload:nodemuster_gap:due
        labels:
          state: at-risk
          kind: Deployment
        expr: |
          group by (cluster, helper_namespace, kind, name, taints) (
            (time() - nodemuster_deployment_at_risk_start_time_seconds >= 5 * 60 and on (cluster, job, instance, pod) nodemuster_synced == 1)
            or (
              nodemuster_deployment_at_risk_start_time_seconds
              and on (cluster, helper_namespace, name) last_over_time(workload:nodemuster_gap:due{state="at-risk"}[5m])
            )
          )

      - alert: NodemusterHelperUnplaceable
        expr: |
          count by (cluster, helper_namespace) (
            group by (cluster, helper_namespace, kind, name) (workload:nodemuster_gap:due{kind!="Deployment"})
          )
        keep_firing_for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'Taints keep {{ $value }} helper{{ if gt $value 1.0 }}s{{ end }} in {{ $labels.helper_namespace }} off every node'
          description: |-
            {{ $helpers := printf "workload:nodemuster_gap:due{cluster=%q, helper_namespace=%q, kind!='Deployment'}" $labels.cluster $labels.helper_namespace -}}
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            {{ range $i, $helper := query $helpers | sortByLabel "name" }}{{ if lt $i 3 -}}
            Cause: {{ $helper.Labels.kind }} {{ $helper.Labels.name }} does not tolerate {{ $helper.Labels.taints }}
            {{ end }}{{ end -}}
            Next: nodemuster check --installed-config
          dashboard_url: *fleet-dashboard
          runbook_url: docs/alerts.md#nodemusterhelperunplaceable

      # The range keeps one failed probe of its last pod from paging.
      - record: deployment:nodemuster_gap:down
        expr: |
          workload:nodemuster_gap:due{kind="Deployment", state="unplaceable"}
          and on (cluster, helper_namespace, name) nodemuster_deployment_info{critical="true", has_ready_pod="false"}
          unless on (cluster, helper_namespace, name) last_over_time(nodemuster_deployment_info{has_ready_pod="true"}[3m])

      - alert: NodemusterDeploymentDown
        expr: group by (cluster, helper_namespace, name) (deployment:nodemuster_gap:down)
        keep_firing_for: 5m
        labels:
          severity: page
        annotations:
          summary: '{{ $labels.helper_namespace }}/{{ $labels.name }} has no ready pod, and taints keep it off every node'
          description: &deployment-description |-
            {{ $due := printf "workload:nodemuster_gap:due{cluster=%q, helper_namespace=%q, name=%q, kind='Deployment'}" $labels.cluster $labels.helper_namespace $labels.name -}}
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            {{ range query $due | sortByLabel "taints" -}}
            Cause: UntoleratedTaint {{ .Labels.taints }} ({{ .Labels.state }})
            {{ end -}}
            Next: nodemuster check {{ $labels.helper_namespace }}/{{ $labels.name }} --installed-config
          dashboard_url: *fleet-dashboard
          runbook_url: docs/alerts.md#nodemusterdeploymentdown

      - alert: NodemusterDeploymentGap
        expr: |
          group by (cluster, helper_namespace, name) (workload:nodemuster_gap:due{kind="Deployment"})
          unless on (cluster, helper_namespace, name) deployment:nodemuster_gap:down
        for: 10m
        keep_firing_for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'No node admits the next pod of {{ $labels.helper_namespace }}/{{ $labels.name }}'
          description: *deployment-description
          dashboard_url: *fleet-dashboard
          runbook_url: docs/alerts.md#nodemusterdeploymentgap

      # Pool definitions: one alert a pool, since its taint is the one cause.

      - record: pool:nodemuster_gap:due
        expr: |
          group by (cluster, pool, ds_namespace, daemonset, taints) (
            (time() - nodemuster_pool_gap_start_time_seconds >= 15 * 60 and on (cluster, job, instance, pod) nodemuster_synced == 1)
            or (
              nodemuster_pool_gap_start_time_seconds
              and on (cluster, pool, ds_namespace, daemonset) last_over_time(pool:nodemuster_gap:due[5m])
            )
          )

      - alert: NodemusterPoolGap
        expr: count by (cluster, pool) (group by (cluster, pool, ds_namespace, daemonset) (pool:nodemuster_gap:due))
        keep_firing_for: 5m
        labels:
          severity: ticket
        annotations:
          summary: 'The next node of pool {{ $labels.pool }} would lack {{ $value }} daemon{{ if gt $value 1.0 }}s{{ end }}'
          description: |-
            {{ $due := printf "pool:nodemuster_gap:due{cluster=%q, pool=%q}" $labels.cluster $labels.pool -}}
            {{ $daemons := printf "group by (daemon) (label_join(%s, 'daemon', '/', 'ds_namespace', 'daemonset'))" $due | query | sortByLabel "daemon" -}}
            {{ with or $labels.cluster $externalLabels.cluster }}Cluster: {{ . }}{{ "\n" }}{{ end -}}
            Pools: {{ $labels.pool }}
            Daemons: {{ range $i, $one := $daemons }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ $one.Labels.daemon }}{{ else if eq $i 5 }}, ...{{ end }}{{ end }}
            {{ range $i, $cause := printf "group by (taints) (%s)" $due | query | sortByLabel "taints" }}{{ if lt $i 3 -}}
            Cause: UntoleratedTaint {{ .Labels.taints }}
            {{ end }}{{ end -}}
            Next: nodemuster check --pool {{ reReplaceAll "[^a-z0-9.-]" "\\$0" $labels.pool }} --installed-config
          dashboard_url: *fleet-dashboard
          runbook_url: docs/alerts.md#nodemusterpoolgap

      # Coverage: one sample a minute while the view is current, so that a sum over time is node-minutes.

      - record: daemonset:nodemuster_nodes:ready
        expr: |
          max by (cluster, ds_namespace, daemonset) (
            nodemuster_daemonset_nodes_ready and on (cluster, job, instance, pod) nodemuster_synced == 1
          )

      - record: daemonset:nodemuster_nodes:gap
        expr: |
          max by (cluster, ds_namespace, daemonset) (
            nodemuster_daemonset_nodes_gap and on (cluster, job, instance, pod) nodemuster_synced == 1
          )

      - record: daemonset:nodemuster_nodes:accepted
        expr: |
          max by (cluster, ds_namespace, daemonset) (
            nodemuster_daemonset_nodes_ignored and on (cluster, job, instance, pod) nodemuster_synced == 1
          )

      - record: daemonset:nodemuster_nodes:expected
        expr: |
          max by (cluster, ds_namespace, daemonset) (
            (nodemuster_daemonset_nodes_wanted + nodemuster_daemonset_nodes_ignored or nodemuster_daemonset_nodes_wanted)
            and on (cluster, job, instance, pod) nodemuster_synced == 1
          )
