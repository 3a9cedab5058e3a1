# The reference system for BEAMC_OTP=29.
name: beamc-otp29
channels:
  - conda-forge
dependencies:
  - erlang=29.0
