# Jobs have a namespace of their own, because whoever may create a Job can read every Secret beside it.
apiVersion: v1
kind: Namespace
metadata:
  name: backroom-jobs
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: Namespace
metadata:
  name: backroom
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backroom
  namespace: backroom
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: backroom-executor
  namespace: backroom-jobs
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # Reports.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Orders. Kubernetes asks for `create` too from 1.35 on.
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: backroom-executor
  namespace: backroom-jobs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: backroom-executor
subjects:
  - kind: ServiceAccount
    name: backroom
    namespace: backroom
