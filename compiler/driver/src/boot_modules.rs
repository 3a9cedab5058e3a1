//! The modules whose code runs whenever a node starts.
//!
//! The system maps an executable in runs of 64 KB or more, so these take much less memory side by side
//! than spread among the rest. They are also the part of OTP that `--trim` keeps for any program.
//! A module that is missing here costs memory and start-up time, and nothing else.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

const MODULES: &str = "
    application application_controller application_master beamc_boot beamc_main beam_lib binary code code_server edlin
    edlin_key epp erl_distribution erl_features erl_init erl_prim_loader erl_signal_handler
    erl_tracer erlang erpc error_handler erts_code_purger erts_internal ets file file_server
    filename gb_sets gb_trees gen gen_event gen_server gen_statem global global_group group heart
    inet inet_config inet_db inet_gethost_native inet_parse inet_udp init io io_lib io_lib_format
    io_lib_pretty kernel kernel_config kernel_refc lists logger logger_config logger_formatter
    logger_h_common logger_handler_watcher logger_olp logger_proxy logger_server logger_simple_h
    logger_std_h logger_sup maps net_kernel os peer prim_buffer prim_file prim_inet prim_tty
    prim_tty_sighandler proc_lib proplists queue rand rpc standard_error supervisor
    supervisor_bridge unicode user_drv user_sup zlib";

pub fn runs_at_boot(module: &str) -> bool {
    static SET: LazyLock<FxHashSet<&str>> = LazyLock::new(|| MODULES.split_whitespace().collect());
    SET.contains(module)
}
