/* Sets apart the code that an agent never runs. The kernel maps a program 64 KiB at a time, so a
   function that is not called still costs memory if it lies among those that are.

   These match Rust's v0 symbols, where each part of a path has its length ahead of it. One that
   stops matching, or matches too much, costs only memory: `make bench ROWS=agent` shows it. */
SECTIONS {
  .text.elsewhere : {
    *(.text.*13clap_complete*)
  }
} INSERT AFTER .text;
