"""Written by `make proto` from proto/answerseal/v1/control_plane.proto."""
