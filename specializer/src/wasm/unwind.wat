;; Stands for the search that an unwinder makes in its tables for each frame that an exception
;; leaves: a chain of 32 dependent steps, as in a binary search and the decoding of one entry.
(module
  (func (param $frames i32) (result i32) (local $steps i32) (local $probe i32)
    (local.set $steps (i32.shl (local.get $frames) (i32.const 5)))
    (loop $step
      (local.set $probe (i32.xor (i32.shr_u (local.get $probe) (i32.const 1)) (local.get $steps)))
      (br_if $step (i32.gt_s (local.tee $steps (i32.sub (local.get $steps) (i32.const 1))) (i32.const 0))))
    (local.get $probe)))
