{application, wordcount, [{vsn, "0.1.0"}, {modules, [wordcount]}, {applications, [kernel, stdlib]}]}.
