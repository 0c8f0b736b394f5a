;; SPDX-License-Identifier: Apache-2.0
;; The probe of --fold, which adds the events up into a tree of call paths. It is WASM because a call from
;; one module to another costs a fraction of a call to JavaScript, and a module of its own because the
;; program's memory is the program's. It follows the rules of client/tree/costs.c.
;;
;; After a change, run tools/generate-fold. fold.cjs knows the layout too.
;;
;;     0x000000   the registers: TOP, the path of the innermost frame; DEPTH; SITE, the path of the inlined
;;                function that calls next, or 0; END, of the paths; FULL, the END at which the tree stops growing
;;     0x000040   the path that stands for all those that find no memory
;;     0x010000   a cache in front of the hash table: the caller and the pc, then the path, in 16 bytes
;;     0x080000   the stack: the path that each open frame returns to. It wraps, far beyond an engine's depth.
;;     0x100000   a hash table of the paths, by caller and pc
;;     0x200000   the paths, oldest first. The first is the root.
;;
;; A path has 48 bytes:
;;     0 caller   4 pc   8 the next in its bucket   16 calls   24 cpu   32 mem
;;
;; Once the tree is full, each function has one more path, below that of WASM_OTHER_PATHS_PC, for all its new callers.
(module
  ;; Only one thread writes it. It is shared so that it outlasts a worker: see workers.cjs.
  (memory (export "memory") 33 4096 shared)
  (data (i32.const 0) "\00\00\20\00" "\00\00\00\00" "\00\00\00\00" "\30\00\20\00")

  ;; Returns the stand-in if there is no more memory.
  (func $add (param $caller i32) (param $pc i32) (param $bucket i32) (result i32)
    (local $path i32)
    (local.set $path (i32.load (i32.const 12)))
    (if (i32.eq (local.get $caller) (i32.const 0x40))
      (then (return (i32.const 0x40))))
    (if (i32.gt_u (i32.add (local.get $path) (i32.const 48)) (i32.shl (memory.size) (i32.const 16)))
      (then (if (i32.lt_s (memory.grow (i32.const 64)) (i32.const 0))
        (then (return (i32.const 0x40))))))
    (i32.store (local.get $path) (local.get $caller))
    (i32.store offset=4 (local.get $path) (local.get $pc))
    (i32.store offset=8 (local.get $path) (i32.load offset=0x100000 (local.get $bucket)))
    (i32.store offset=0x100000 (local.get $bucket) (local.get $path))
    ;; Last, so that another thread finds only whole paths.
    (i32.atomic.store (i32.const 12) (i32.add (local.get $path) (i32.const 48)))
    (local.get $path))

  ;; The path to use in place of one that a full tree lacks. Inlined code stays below its function.
  (func $find_other (param $caller i32) (param $pc i32) (param $bucket i32) (result i32)
    (local $others i32)
    (if (i32.eq (local.get $pc) (i32.const 0xbfffffff))
      (then (return (call $add (local.get $caller) (local.get $pc) (local.get $bucket)))))
    (local.set $others (call $find (i32.const 0x200000) (i32.const 0xbfffffff)))
    (if (i32.and (local.get $pc) (i32.const 0x40000000))
      (then (local.set $others (call $find (local.get $others) (i32.load offset=4 (local.get $caller))))))
    (if (result i32) (i32.eq (local.get $caller) (local.get $others))
      (then (call $add (local.get $caller) (local.get $pc) (local.get $bucket)))
      (else (call $find (local.get $others) (local.get $pc)))))

  (func $find (param $caller i32) (param $pc i32) (result i32)
    (local $path i32) (local $bucket i32)
    (local.set $bucket (i32.shl
      (i32.shr_u (i32.mul (i32.add (i32.mul (local.get $caller) (i32.const 0x2545f491)) (local.get $pc))
                          (i32.const 0x9e3779b1))
                 (i32.const 14))
      (i32.const 2)))
    (local.set $path (i32.load offset=0x100000 (local.get $bucket)))
    (loop $next
      (if (local.get $path)
        (then
          (if (i32.and (i32.eq (i32.load (local.get $path)) (local.get $caller))
                       (i32.eq (i32.load offset=4 (local.get $path)) (local.get $pc)))
            (then (return (local.get $path))))
          (local.set $path (i32.load offset=8 (local.get $path)))
          (br $next))))
    (if (result i32) (i32.lt_u (i32.load (i32.const 12)) (i32.load (i32.const 16)))
      (then (call $add (local.get $caller) (local.get $pc) (local.get $bucket)))
      (else (call $find_other (local.get $caller) (local.get $pc) (local.get $bucket)))))

  ;; Fills the cache's entry for a path, and takes the event again.
  (func $miss (param $type i32) (param $pc i32) (param $cpu i64) (param $mem i64) (param $key i64) (param $entry i32)
    (i64.store offset=0x10000 (local.get $entry) (local.get $key))
    (i32.store offset=0x10008 (local.get $entry)
      (call $find (i32.wrap_i64 (i64.shr_u (local.get $key) (i64.const 32))) (i32.wrap_i64 (local.get $key))))
    (call $event (local.get $type) (local.get $pc) (local.get $cpu) (local.get $mem)))

  ;; Whatever it calls, it calls last, so that the usual event keeps all in registers.
  (func $event (export "event") (param $type i32) (param $pc i32) (param $cpu i64) (param $mem i64)
    (local $top i32) (local $caller i32) (local $path i32) (local $depth i32) (local $entry i32) (local $id i32)
    (local $key i64)
    (local.set $top (local.tee $caller (i32.load (i32.const 0))))

    (block $charge_top
      (if (i32.eq (local.get $type) (i32.const 1))
        (then ;; a Return
          (br_if $charge_top (i32.eqz (local.tee $depth (i32.load (i32.const 4)))))
          (i32.store (i32.const 4) (local.tee $depth (i32.sub (local.get $depth) (i32.const 1))))
          (i32.store (i32.const 0)
            (i32.load offset=0x80000 (i32.and (i32.shl (local.get $depth) (i32.const 2)) (i32.const 0x7fffc))))
          (br $charge_top)))
      (if (i32.eq (local.get $type) (i32.const 2))
        (then ;; A Step. One of inlined code has a path, which is the same whether or not it is a call site.
          (br_if $charge_top (i32.eqz (i32.and (local.get $pc) (i32.const 0x40000000))))
          (local.set $id (i32.and (local.get $pc) (i32.const 0x7fffffff))))
        (else ;; a Call, or calls of a leaf
          (local.set $id (local.get $pc))
          (if (local.tee $path (i32.load (i32.const 8))) (then (local.set $caller (local.get $path))))))

      (local.set $key (i64.or (i64.shl (i64.extend_i32_u (local.get $caller)) (i64.const 32))
                              (i64.extend_i32_u (local.get $id))))
      (local.set $entry (i32.and (i32.xor (local.get $caller) (i32.shl (local.get $id) (i32.const 4))) (i32.const 0x3fff0)))
      (if (i64.ne (i64.load offset=0x10000 (local.get $entry)) (local.get $key))
        (then
          (call $miss (local.get $type) (local.get $pc) (local.get $cpu) (local.get $mem) (local.get $key) (local.get $entry))
          (return)))
      (local.set $path (i32.load offset=0x10008 (local.get $entry)))

      (if (i32.eq (local.get $type) (i32.const 2))
        (then
          (i32.store (i32.const 8) (i32.and (local.get $path) (i32.shr_s (local.get $pc) (i32.const 31))))
          (i64.store offset=24 (local.get $path) (i64.add (i64.load offset=24 (local.get $path)) (local.get $cpu)))
          (if (i64.ne (local.get $mem) (i64.const 0)) (then (call $charge_mem (local.get $path) (local.get $mem))))
          (return)))

      (i64.store offset=16 (local.get $path)
        (i64.add (i64.load offset=16 (local.get $path)) (select (local.get $mem) (i64.const 1) (local.get $type))))
      (if (local.get $type)
        (then ;; calls of a leaf
          (local.set $mem (i64.const 0))
          (local.set $top (local.get $path))
          (br $charge_top)))
      (local.set $depth (i32.load (i32.const 4)))
      (i32.store offset=0x80000 (i32.and (i32.shl (local.get $depth) (i32.const 2)) (i32.const 0x7fffc)) (local.get $top))
      (i32.store (i32.const 4) (i32.add (local.get $depth) (i32.const 1)))
      (i32.store (i32.const 0) (local.get $path)))

    (i32.store (i32.const 8) (i32.const 0))
    (i64.store offset=24 (local.get $top) (i64.add (i64.load offset=24 (local.get $top)) (local.get $cpu)))
    (if (i64.ne (local.get $mem) (i64.const 0)) (then (call $charge_mem (local.get $caller) (local.get $mem)))))

  ;; The sum saturates, since a program may ask an allocator for any amount.
  (func $charge_mem (param $path i32) (param $mem i64)
    (local $sum i64)
    (local.set $sum (i64.add (i64.load offset=32 (local.get $path)) (local.get $mem)))
    (i64.store offset=32 (local.get $path)
      (select (i64.const -1) (local.get $sum) (i64.lt_u (local.get $sum) (local.get $mem))))))
