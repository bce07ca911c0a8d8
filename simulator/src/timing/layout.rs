//! Where code lies: functions end to end in the module's order, and their blocks in written order.

use beltsim_machine::conasm::Verified;
use beltsim_machine::conasm::size::function_bytes;
use beltsim_machine::module::FunctionId;
use cranelift_entity::SecondaryMap;

/// Where code starts, as the second level sees it: above all data.
pub const CODE_START: u64 = 1 << 32;

/// How far each function lies from the start, and the size of them all.
pub fn function_addresses(program: &Verified) -> (SecondaryMap<FunctionId, u64>, u64) {
    let (mut addresses, mut bytes) = (SecondaryMap::new(), 0);
    for (function, code) in program.module().code() {
        addresses[function] = bytes;
        bytes += function_bytes(code, program.machine());
    }
    (addresses, bytes)
}
