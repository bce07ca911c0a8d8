//! The simulator's tests. Unless one says otherwise, it runs every engine and requires them to agree.

mod arithmetic;
mod cores;
mod handover;
mod host;
mod limits;
mod models;
mod probes;
mod reference;
mod semantics;
mod support;
mod tags;
mod timing;
mod trace;
