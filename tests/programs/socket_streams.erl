%% The socket module on streams: connecting, the forms of recv and send, waiting, and ownership.
-module(socket_streams).
-export([main/1]).

main(_) ->
    show(socket:number_of()),
    [begin io:format("~s~n", [Name]), Test() end
     || Test <- [fun opening/0, fun connecting/0, fun receiving/0, fun selecting/0, fun readers/0,
                 fun acceptors/0, fun writers/0, fun vectors/0, fun files/0, fun owners/0,
                 fun descriptors/0, fun statistics/0],
        {name, Name} <- [erlang:fun_info(Test, name)]],
    ok.

opening() ->
    show([socket:open(Domain, Type, Protocol)
          || {Domain, Type, Protocol} <- [{nowhere, stream, tcp}, {inet, torrent, tcp}, {inet, stream, pigeon},
                                          {inet, stream, udp}, {1000, stream, default}]]),
    {ok, Socket} = socket:open(inet, stream),
    show([socket:sockname(Socket), socket:peername(Socket), socket:recv(Socket), socket:send(Socket, "x"),
          socket:bind(Socket, #{family => inet, addr => {1, 2, 3}}), socket:shutdown(Socket, read),
          attempt(fun() -> socket:shutdown(Socket, sideways) end), attempt(fun() -> socket:connect(Socket) end)]),
    show([socket:close(Socket), socket:close(Socket), socket:recv(Socket), socket:getopt(Socket, otp, fd)]),
    show(states(Socket)).

connecting() ->
    {Listener, Address} = listener(),
    {ok, Client} = socket:open(inet, stream, tcp),
    {select, {select_info, connect, Handle}} = socket:connect(Client, Address, nowait),
    show([socket:send(Client, "early"), elsewhere(fun() -> socket:connect(Client, Address) end)]),
    show([await(Handle), socket:connect(Client), socket:peername(Client) =:= {ok, Address}]),
    ok = socket:close(Listener),
    show(socket:recv(Client)),
    {ok, Late} = socket:open(inet, stream, tcp),
    show(socket:connect(Late, Address)),
    close([Client, Late]).

receiving() ->
    {A, B} = pair(),
    show([socket:recv(B, 0, 0), socket:recv(B, 0, 10)]),
    ok = socket:send(A, [<<"one">>, " ", <<"two">>]),
    show([socket:recv(B, 2, [peek]), socket:ioctl(B, nread), socket:recv(B, 3), socket:recv(B, 9, 0)]),
    ok = socket:send(A, <<"three">>),
    show(socket:recv(B, 9, 50)),
    ok = socket:setopt(B, otp, rcvbuf, {3, 4}),
    ok = socket:send(A, <<"abcdefghijklmnopq">>),
    show([socket:recv(B), socket:recv(B)]),
    ok = socket:send(A, <<"last">>),
    ok = socket:shutdown(A, write),
    show([socket:recv(B, 10), socket:recv(B), socket:send(A, "more")]),
    close([A, B]).

selecting() ->
    {A, B} = pair(),
    {select, First} = socket:recv(B, 0, nowait),
    show([socket:cancel(B, First), element(1, element(2, socket:cancel(B, First)))]),
    Handle = make_ref(),
    show(socket:recv(B, 5, Handle) =:= {select, {select_info, recv, Handle}}),
    ok = socket:send(A, <<"ab">>),
    select = await(Handle),
    %% OTP 27 keeps a part until the rest has come.
    Part = case socket:recv(B, 5, Handle) of {select, {_, Data}} -> Data; {select, _} -> <<>> end,
    ok = socket:send(A, <<"cde">>),
    show([Part, await(Handle), socket:recv(B, 5 - byte_size(Part), Handle)]),
    socket:setopt(B, otp, select_read, true) =:= ok andalso selecting_ahead(A, B, Handle),
    {select, _} = socket:recv(A, 0, Handle),
    ok = elsewhere(fun() -> socket:close(A) end),
    show(await(Handle)),
    close([B]).

%% The data and the end of the stream arrive together, and each must be announced.
selecting_ahead(A, B, Handle) ->
    {select, _} = socket:recv(B, 0, Handle),
    ok = socket:send(A, <<"xyz">>),
    ok = socket:shutdown(A, write),
    select = await(Handle),
    {select_read, {_, First}} = socket:recv(B, 1, Handle),
    select = await(Handle),
    {select_read, {_, Rest}} = socket:recv(B, 0, Handle),
    show([First, Rest, await(Handle), socket:recv(B, 0, Handle)]).

%% They are served in order, and one that exits gives up its place.
readers() ->
    {A, B} = pair(),
    [First, Second, Third, Fourth, Fifth] = [queued(B, num_readers, fun() -> socket:recv(B, 1) end) || _ <- "12345"],
    show(socket:recv(B, 0, 0)),
    exit(First, kill),
    exit(Third, kill),
    ok = socket:send(A, <<"ab">>),
    show([result(Second), result(Fourth)]),
    ok = socket:close(B),
    show(result(Fifth)),
    close([A]).

acceptors() ->
    {Listener, Address} = listener(),
    show(socket:accept(Listener, 10)),
    Accept = fun() -> case socket:accept(Listener) of {ok, Socket} -> socket:recv(Socket); Error -> Error end end,
    [First, Second, Third] = [queued(Listener, num_acceptors, Accept) || _ <- "123"],
    show([socket:recv(Listener), lists:member(accepting, map_get(rstates, socket:info(Listener)))]),
    Clients = [connect(Address) || _ <- "12"],
    [ok = socket:send(Client, Text) || {Client, Text} <- lists:zip(Clients, ["first", "second"])],
    show([result(First), result(Second)]),
    close([Listener | Clients]),
    show(result(Third)).

%% Two sends that each fill the buffers do not mix.
writers() ->
    {A, B} = pair(),
    ok = socket:setopt(A, socket, sndbuf, 8192),
    Size = 1 bsl 22,
    Writers = [queued(A, num_writers, fun() -> socket:send(A, binary:copy(<<Byte>>, Size)) end) || Byte <- "ab"],
    show([socket:recv(B, Size) =:= {ok, binary:copy(<<Byte>>, Size)} || Byte <- "ab"]),
    show([result(Writer) || Writer <- Writers]),
    {error, {timeout, Rest}} = socket:send(A, <<0:(Size * 64)>>, 20),
    show(byte_size(Rest) < Size * 8),
    close([A, B]).

vectors() ->
    {A, B} = pair(),
    Parts = [<<N:16>> || N <- lists:seq(1, 3000)],
    show([socket:sendv(A, Parts), socket:sendmsg(A, #{iov => [<<>> | Parts]}), socket:sendv(A, [])]),
    show(socket:recv(B, 12000) =:= {ok, iolist_to_binary([Parts, Parts])}),
    show(socket:sendmsg(A, #{iov => [<<"a">>, "b"]})),
    ok = socket:sendmsg(A, #{iov => [<<"ab">>, <<"c">>]}),
    show(socket:recvmsg(B)),
    close([A, B]).

files() ->
    {A, B} = pair(),
    Contents = << <<N:32>> || N <- lists:seq(1, 1 bsl 18) >>,
    ok = file:write_file("contents", Contents),
    {ok, File} = file:open("contents", [raw, read]),
    show([socket:sendfile(A, File, 4, 8), socket:recv(B, 8)]),
    ok = socket:setopt(A, socket, sndbuf, 8192),
    Reader = start(fun() -> socket:recv(B, byte_size(Contents)) end),
    show([socket:sendfile(A, File), result(Reader) =:= {ok, Contents}]),
    show(maps:with([sendfile_byte, sendfile_tries], map_get(counters, socket:info(A)))),
    close([A, B]).

owners() ->
    {A, B} = pair(),
    Monitor = socket:monitor(A),
    show([elsewhere(fun() -> socket:setopt(A, otp, Name, self()) end) || Name <- [controlling_process, meta]]),
    Heir = start(fun() -> receive stop -> ok end end),
    ok = socket:setopt(A, otp, controlling_process, Heir),
    show([socket:getopt(A, otp, controlling_process) =:= {ok, Heir}, socket:which_sockets(Heir) =:= [A]]),
    Heir ! stop,
    show([result(Heir), socket:recv(B), receive {'DOWN', Monitor, Type, A, Why} -> {Type, Why} end]),
    show([socket:setopt(B, otp, controlling_process, Heir), socket:recv(B)]),
    {ok, Unlisted} = socket:open(inet, stream, tcp, #{use_registry => false}),
    Listed = fun() -> lists:member(Unlisted, socket:which_sockets()) end,
    show([Listed(), socket:setopt(Unlisted, otp, use_registry, true), Listed()]),
    close([Unlisted]).

descriptors() ->
    {A, B} = pair(),
    {ok, Number} = socket:getopt(A, otp, fd),
    {ok, Copy} = socket:open(Number),
    {ok, Same} = socket:open(Number, #{dup => false}),
    show([map_get(ctype, socket:info(Copy)) =:= {fromfd, Number}, socket:getopt(Same, otp, fd) =:= {ok, Number}]),
    show([maps:with([domain, type, protocol, ctype, wstates], socket:info(Same)), socket:open(100000)]),
    close([Same, A]),
    show([socket:send(Copy, "still"), socket:recv(B)]),
    close([Copy, B]).

statistics() ->
    {A, B} = pair(),
    [ok = socket:send(A, Data) || Data <- ["a", "bcd"]],
    {ok, _} = socket:recv(B, 4),
    Keys = [read_byte, read_pkg, read_pkg_max, write_byte, write_pkg, write_pkg_max, write_tries],
    show([maps:with(Keys, map_get(counters, socket:info(Socket))) || Socket <- [A, B]]),
    close([A, B]),
    show(lists:sort(maps:keys(socket:info()))).

listener() ->
    {ok, Listener} = socket:open(inet, stream, tcp),
    ok = socket:bind(Listener, loopback),
    ok = socket:listen(Listener),
    {ok, Address} = socket:sockname(Listener),
    {Listener, Address}.

connect(Address) ->
    {ok, Socket} = socket:open(inet, stream, tcp),
    ok = socket:setopt(Socket, tcp, nodelay, true),
    ok = socket:connect(Socket, Address),
    Socket.

pair() ->
    {Listener, Address} = listener(),
    Client = connect(Address),
    {ok, Server} = socket:accept(Listener),
    close([Listener]),
    {Client, Server}.

close(Sockets) -> [ok = socket:close(Socket) || Socket <- Sockets].

states(Socket) -> maps:with([rstates, wstates, num_readers, owner], socket:info(Socket)).

await(Handle) ->
    receive
        {'$socket', _, select, Handle} -> select;
        {'$socket', _, abort, {Handle, Reason}} -> {abort, Reason}
    end.

start(Call) ->
    Parent = self(),
    spawn(fun() -> Parent ! {self(), Call()} end).

result(Pid) -> receive {Pid, Result} -> Result end.

elsewhere(Call) -> result(start(Call)).

%% Returns once the new process is waiting for the socket.
queued(Socket, Queue, Call) ->
    Length = fun() -> map_get(Queue, socket:info(Socket)) end,
    Before = Length(),
    Pid = start(Call),
    (fun Wait() -> Length() > Before orelse (timer:sleep(1) =:= ok andalso Wait()) end)(),
    Pid.

attempt(Call) -> try Call() catch error:Reason -> {raised, Reason} end.

show(Term) -> io:format("  ~kp~n", [Term]).
