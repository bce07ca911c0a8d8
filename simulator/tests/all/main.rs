//! The simulator's tests. Unless one says otherwise, it runs every engine and requires them to agree.

mod arithmetic;
mod generator;
mod host;
mod limits;
mod probes;
mod random;
mod semantics;
mod support;
mod timing;
mod trace;
