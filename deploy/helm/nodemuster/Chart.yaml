apiVersion: v2
name: nodemuster
description: Finds the platform daemons that are missing from Kubernetes nodes, and says why
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [daemonset, taints, monitoring, prometheus]
