# All that allotd needs beside a kubelet. To confine it to one Node, add resourceNames to each rule.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allot-beside-kubelet
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: allot-beside-kubelet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: allot-beside-kubelet}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "allot:beside-kubelet"}
