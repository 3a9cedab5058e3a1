//! The modules of OTP that are compiled for size, since they run once, at the pace of a person, or
//! at that of a disk or a name server. `docs/optimiser.md` says what that saves and costs.
//!
//! Nothing belongs here in which a running program may spend much of its time.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

const GROUPS: &[&str] = &[
    // Starting and stopping.
    "application_controller application_master application_starter argparse code_server dist_ac
     erl_boot_server erl_distribution erl_features erl_init erl_prim_loader erl_signal_handler
     escript heart inet_config init kernel kernel_config kernel_refc logger_handler_watcher
     logger_simple_h logger_sup peer pool prim_zip slave user_sup win32reg",
    // Connecting nodes.
    "auth dist_util erl_epmd global_group global_search inet6_tcp_dist inet_epmd_dist
     inet_epmd_socket inet_tcp_dist net_adm net_kernel",
    // Host names and addresses.
    "inet inet_db inet_dns inet_dns_tsig inet_gethost_native inet_hosts inet_parse inet_res net",
    // Archives, and tables and logs on disk.
    "beam_lib dets dets_server dets_utils dets_v9 disk_log disk_log_1 disk_log_server erl_tar
     file_sorter raw_file_io_deflate raw_file_io_inflate wrap_log_reader zip",
    // The shell.
    "c edlin edlin_context edlin_expand edlin_key edlin_type_suggestion erts_debug group_history
     man_docs shell shell_default shell_docs shell_docs_markdown shell_docs_test",
    // The compiler's command line, and the planning of queries.
    "erl_compile erl_compile_server ms_transform otp_internal qlc qlc_pt",
    // Wording errors.
    "erl_error erl_erts_errors erl_kernel_errors erl_posix_msg erl_pp erl_stdlib_errors
     error_logger_file_h error_logger_tty_h",
];

pub fn is_seldom_run(module: &str) -> bool {
    static SET: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| GROUPS.iter().flat_map(|group| group.split_whitespace()).collect());
    SET.contains(module)
}
