"""The `smarttarget` command and its shell."""
