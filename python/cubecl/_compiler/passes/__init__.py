"""The passes and analyses that backends share. A pass takes a valid program and leaves one."""
