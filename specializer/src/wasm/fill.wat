;; memory.fill, eight bytes at a time.
(module
  (memory 0)
  (func (param $to i32) (param $byte i32) (param $length i32)
    (local $end i32) (local $last i32) (local $word i64)

    ;; If the range ends outside the memory, trap by a load that is always out of bounds.
    (if (i64.gt_u
          (i64.add (i64.extend_i32_u (local.get $to)) (i64.extend_i32_u (local.get $length)))
          (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)))
      (then (drop (i32.load (i32.const -1))) (unreachable)))

    (local.set $end (i32.add (local.get $to) (local.get $length)))
    (local.set $word
      (i64.mul
        (i64.extend_i32_u (i32.and (local.get $byte) (i32.const 0xff)))
        (i64.const 0x0101010101010101)))

    ;; Short fills store pieces that may overlap.
    (if (i32.lt_u (local.get $length) (i32.const 8))
      (then
        (if (i32.ge_u (local.get $length) (i32.const 4))
          (then
            (i64.store32 (local.get $to) (local.get $word))
            (i64.store32 (i32.sub (local.get $end) (i32.const 4)) (local.get $word))
            (return)))
        (if (local.get $length)
          (then
            (i32.store8 (local.get $to) (local.get $byte))
            (i32.store8 (i32.add (local.get $to) (i32.shr_u (local.get $length) (i32.const 1)))
              (local.get $byte))
            (i32.store8 (i32.sub (local.get $end) (i32.const 1)) (local.get $byte))))
        (return)))

    (local.set $last (i32.sub (local.get $end) (i32.const 8)))
    (loop $up
      (i64.store (local.get $to) (local.get $word))
      (local.set $to (i32.add (local.get $to) (i32.const 8)))
      (br_if $up (i32.lt_u (local.get $to) (local.get $last))))
    (i64.store (local.get $last) (local.get $word))))
