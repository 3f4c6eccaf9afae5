# allot's settings. See allotd(8), and check a change with `allot explain`.
# Apply it with `systemctl reload allotd`. Files in config.d/*.yaml go on top of this one.

# Fills in whatever is not set below: general, none, gke, eks, aks or openshift.
#preset: general

# Set aside for the operating system. `allot recommend` proposes figures after a day.
#systemReserved:
#  cpu: 500m
#  memory: 1Gi

# Set aside for agents and container runtimes.
#reserved:
#  memory: 256Mi

# Or give the final figure, in place of the calculation.
#allocatable:
#  cpu: 2
#  memory: 4Gi

# Evict when less than this is left.
#evictionHard:
#  memory.available: 200Mi
#  nodefs.available: 10%

# Only say who would be evicted.
#evictionDryRun: true

# The slice that holds the workloads. user.slice confines all logins.
#workloadSlice: allot.slice

# Only report, and set no limits.
#enforceNodeAllocatable: [none]

# Serve Prometheus metrics.
#metricsAddress: 127.0.0.1:9810

# Join a hub, as `allot join` does.
#hub: hub.example:7443
#joinTokenFile: /etc/allot/join-token
