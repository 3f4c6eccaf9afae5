# All that allotd needs with --kube-own-node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: allot-own-node
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: allot-own-node
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: allot-own-node}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "allot:own-node"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: allot-own-node
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: allot-own-node
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: allot-own-node}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "allot:own-node"}
