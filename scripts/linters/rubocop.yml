AllCops:
  NewCops: enable
  SuggestExtensions: false
  TargetRubyVersion: 3.0
# The only Ruby is test scenarios, which are lists of steps.
Metrics:
  Enabled: false
