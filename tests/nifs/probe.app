{application, probe, [{vsn, "1"}, {modules, [probe, probe_test]}, {applications, [kernel, stdlib]}]}.
