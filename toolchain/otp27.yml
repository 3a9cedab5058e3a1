# The reference system for BEAMC_OTP=27.
name: beamc-otp27
channels:
  - conda-forge
dependencies:
  - erlang=27.3
