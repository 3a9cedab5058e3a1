#!/bin/sh
# Stands in for an ARM executable that starts itself again, as for a peer. The kernel cannot run one.
exec "$EMULATOR" "$EMULATED" "$@"
