"""What passes between the control plane and its edges, in process or over Connect."""
