apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: gpu}
spec:
  template:
    spec:
      requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]
      taints: [{key: gpu, effect: NoSchedule}]
---
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: prod}
nodeGroups: [{name: db, labels: {pool: db}, taints: {dedicated: "db:NoSchedule"}}]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: batch}
spec: {role: Node, taints: ["dedicated=batch:NoExecute"]}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata: {name: edge}
spec: {template: {spec: {bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: edge}}}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata: {name: edge}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: {node-labels: "pool=edge,a=b", register-with-taints: "edge=true:NoSchedule"}
