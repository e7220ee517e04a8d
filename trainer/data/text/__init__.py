"""Line-oriented text: delimited tables and serial logs."""
