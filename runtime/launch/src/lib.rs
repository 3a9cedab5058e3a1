//! Turns a command line into the arguments that OTP boots with.
