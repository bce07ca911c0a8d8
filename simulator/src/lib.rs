//! Runs verified conAsm and counts what it costs.
