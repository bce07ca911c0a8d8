//! A specializer and cycle-accurate simulator for belt machines.
