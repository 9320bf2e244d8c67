apiVersion: v2
name: sluice
description: A caching proxy for Redis and Memcached fleets, as a shared tier
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
