;; memory.copy, eight bytes at a time.
(module
  (memory 0)
  (func (param $to i32) (param $from i32) (param $length i32)
    (local $at i32) (local $last i32) (local $word i64)

    ;; If either range ends outside the memory, trap by a load that is always out of bounds.
    (if (i64.gt_u
          (i64.add
            (i64.extend_i32_u
              (select (local.get $to) (local.get $from) (i32.gt_u (local.get $to) (local.get $from))))
            (i64.extend_i32_u (local.get $length)))
          (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)))
      (then (drop (i32.load (i32.const -1))) (unreachable)))

    ;; Short copies load everything before they store, with pieces that may overlap.
    (if (i32.lt_u (local.get $length) (i32.const 8))
      (then
        (if (i32.ge_u (local.get $length) (i32.const 4))
          (then
            (local.set $last (i32.sub (local.get $length) (i32.const 4)))
            (local.get $to)
            (i32.load (local.get $from))
            (i32.store (i32.add (local.get $to) (local.get $last))
              (i32.load (i32.add (local.get $from) (local.get $last))))
            (i32.store)
            (return)))
        (if (local.get $length)
          (then
            (local.set $at (i32.shr_u (local.get $length) (i32.const 1)))
            (local.set $last (i32.sub (local.get $length) (i32.const 1)))
            (local.get $to)
            (i32.load8_u (local.get $from))
            (i32.add (local.get $to) (local.get $at))
            (i32.load8_u (i32.add (local.get $from) (local.get $at)))
            (i32.store8 (i32.add (local.get $to) (local.get $last))
              (i32.load8_u (i32.add (local.get $from) (local.get $last))))
            (i32.store8)
            (i32.store8)))
        (return)))

    ;; The destination starts inside the source: go downwards, and finish with the first word.
    (if (i32.lt_u (i32.sub (local.get $to) (local.get $from)) (local.get $length))
      (then
        (local.set $word (i64.load (local.get $from)))
        (local.set $at (local.get $length))
        (loop $down
          (local.set $at (i32.sub (local.get $at) (i32.const 8)))
          (i64.store (i32.add (local.get $to) (local.get $at))
            (i64.load (i32.add (local.get $from) (local.get $at))))
          (br_if $down (i32.gt_u (local.get $at) (i32.const 8))))
        (i64.store (local.get $to) (local.get $word))
        (return)))

    ;; Otherwise go upwards, and finish with the last word.
    (local.set $last (i32.sub (local.get $length) (i32.const 8)))
    (local.set $word (i64.load (i32.add (local.get $from) (local.get $last))))
    (loop $up
      (i64.store (i32.add (local.get $to) (local.get $at))
        (i64.load (i32.add (local.get $from) (local.get $at))))
      (local.set $at (i32.add (local.get $at) (i32.const 8)))
      (br_if $up (i32.lt_u (local.get $at) (local.get $last))))
    (i64.store (i32.add (local.get $to) (local.get $last)) (local.get $word))))
