%% The socket module on datagrams and local sockets, with control messages; its options; and net.
%% test: no-qemu -- qemu lacks socket options
-module(socket_datagrams).
-export([main/1]).

main(_) ->
    datagrams(inet),
    datagrams(inet6),
    erlang:function_exported(socket, recvmmsg, 6) andalso batches(),
    local(),
    errors(),
    options(),
    interfaces(),
    names().

datagrams(Family) ->
    [{A, From}, {B, To}] = [bound(Family), bound(Family)],
    show(From#{port := 0}),
    [ok = socket:sendto(A, Data, To) || Data <- [<<"whole">>, <<>>, <<"too long">>, <<"too long">>]],
    {ok, {From, Whole}} = socket:recvfrom(B),
    show([Whole, socket:recv(B), socket:recv(B, 3), message(B, 3, 0), socket:recvfrom(B, 0, 0)]),
    {Level, Options, Control} = case Family of
        inet -> {ip, [pktinfo, recvtos, recvttl], [{tos, lowdelay}, {ttl, 7}]};
        inet6 -> {ipv6, [recvpktinfo, recvhoplimit, recvtclass], [{tclass, 8}, {hoplimit, 7}]}
    end,
    [ok = socket:setopt(B, Level, Option, true) || Option <- Options],
    Message = #{addr => To, iov => [<<"a">>, <<"b">>],
                ctrl => [#{level => Level, type => Type, value => Value} || {Type, Value} <- Control]},
    show([socket:sendmsg(A, Message), message(B, 0, 0), socket:sendmsg(A, Message), message(B, 0, 8)]),
    show(socket:sendmsg(A, Message#{ctrl := [#{level => Level, type => unheard_of, value => 1}]})),
    show(element(1, element(2, socket:sendmsg(A, Message#{iov := lists:duplicate(2000, <<"x">>)})))),
    show(socket:sendto(A, <<0:800000>>, To)),
    ok = socket:setopt(A, socket, timestamp, true),
    ok = socket:sendto(B, <<"when">>, From),
    {ok, #{ctrl := [#{type := timestamp, value := #{sec := Seconds, usec := _}}]}} = socket:recvmsg(A),
    show(abs(Seconds - os:system_time(second)) < 600).

batches() ->
    [{A, _}, {B, To}] = [bound(inet), bound(inet)],
    show(apply(socket, sendmmsg, [A, [#{addr => To, iov => [<<N>>]} || N <- "abc"], [], infinity])),
    {ok, Messages} = apply(socket, recvmmsg, [B, 5, 0, 0, [], infinity]),
    show([Data || #{iov := Data} <- Messages]).

%% A descriptor is passed from one socket to another.
local() ->
    Abstract = <<0, (list_to_binary(os:getpid()))/binary, 0>>,
    [begin
         Address = #{family => local, path => Path},
         {ok, Receiver} = socket:open(local, dgram),
         {ok, Sender} = socket:open(local, dgram),
         ok = socket:bind(Receiver, Address),
         show([socket:sockname(Receiver) =:= {ok, Address}, socket:sockname(Sender), socket:getopt(Sender, socket, protocol)]),
         {Passed, Name} = bound(inet),
         {ok, Number} = socket:getopt(Passed, otp, fd),
         Rights = #{level => socket, type => rights, data => <<Number:32/native>>},
         ok = socket:sendmsg(Sender, #{addr => Address, iov => [<<"take">>], ctrl => [Rights]}),
         {ok, #{ctrl := [#{type := rights, data := <<Received:32/native>>}]} = Message} = socket:recvmsg(Receiver),
         {ok, Taken} = socket:open(Received),
         show([maps:remove(ctrl, Message), socket:sockname(Taken) =:= {ok, Name}]),
         show([socket:sendto(Sender, "anonymous", Address), socket:recvfrom(Receiver)])
     end || Path <- [<<"name">>, Abstract]],
    {ok, Socket} = socket:open(local, stream),
    show(element(1, socket:bind(Socket, #{family => local, path => binary:copy(<<"x">>, 108)}))).

errors() ->
    [{A, _}, {Gone, To}] = [bound(inet), bound(inet)],
    ok = socket:close(Gone),
    ok = socket:setopt(A, ip, recverr, true),
    ok = socket:connect(A, To),
    ok = socket:send(A, "anyone"),
    show(socket:recv(A)),
    {ok, #{ctrl := [#{type := recverr, value := Error}], flags := Flags}} = socket:recvmsg(A, [errqueue]),
    show([Error, Flags]).

options() ->
    show([lists:sort(socket:supports(Table)) || Table <- [msg_flags, ioctl_requests, ioctl_flags]]),
    Options = lists:sort(socket:supports(options)),
    Group = #{multiaddr => {239, 1, 2, 3}, interface => loopback},
    Values = [true, 3, -7, default, "lo", <<"cubic", 0>>, probe, reliability, ef, #{precedence => 3, tos => 2},
              abort, #{onoff => true, linger => 2},
              {127, 0, 0, 1}, Group, Group#{sourceaddr => {10, 0, 0, 1}}, Group#{mode => include, slist => []}],
    [begin
         {ok, Socket} = socket:open(case Level of ipv6 -> inet6; _ -> inet end, case Level of tcp -> stream; _ -> dgram end),
         Before = socket:getopt(Socket, Option),
         Accepted = [{Value, Result, socket:getopt(Socket, Option)}
                     || Value <- Values, Result <- [socket:setopt(Socket, Option, Value)],
                        Result =/= {error, {invalid, {socket_option, Option, Value}}},
                        Result =/= {error, {invalid, {socket_option, Option}}}],
         io:format("~kw~n", [{Option, IsSupported, Before, Accepted}]),
         ok = socket:close(Socket)
     end || {{Level, _} = Option, IsSupported} <- Options, lists:member(Level, [socket, ip, ipv6, tcp, udp])],
    {ok, Socket} = socket:open(inet, stream),
    [show({Name, socket:getopt(Socket, otp, Name),
           [socket:getopt(Socket, otp, Name) || Value <- [true, 0, 9, {2, 9}, default], socket:setopt(Socket, otp, Name, Value) =:= ok]})
     || Name <- [iow, rcvbuf, rcvctrlbuf, sndctrlbuf, meta, use_registry]],
    KeepAlive = {socket, 9},
    show([socket:setopt_native(Socket, KeepAlive, Value) || Value <- [false, <<1:32/native>>, "x"]]),
    show([socket:getopt_native(Socket, KeepAlive, Form) || Form <- [integer, boolean, 4, 9, <<0:32>>]]),
    show([socket:setopt(Socket, socket, priority, 2), socket:setopt(Socket, ip, tos, lowdelay),
          socket:getopt(Socket, socket, priority)]).

interfaces() ->
    {Socket, _} = bound(inet),
    show([socket:ioctl(Socket, Request, "lo")
          || Request <- [gifindex, gifaddr, gifnetmask, gifbrdaddr, gifflags, gifmtu, giftxqlen, gifmap]]),
    {ok, #{family := Family, addr := <<Hardware:6/binary, _/binary>>}} = socket:ioctl(Socket, gifhwaddr, "lo"),
    show([Family, Hardware, socket:ioctl(Socket, gifname, 1), socket:ioctl(Socket, gifmtu, "absent")]),
    show([socket:ioctl(Socket, gifconf), net:getifaddrs(all), net:if_names()]),
    show([net:if_name2index("lo"), net:if_name2index("absent"), net:if_index2name(1), net:if_index2name(9999)]).

names() ->
    show(net:gethostname()),
    show([net:getaddrinfo("127.0.0.9", "80"), net:getaddrinfo("::1"), net:getaddrinfo("127.0.0.1", "no-such-service")]),
    show([net:getaddrinfo("127.0.0.1", "domain"), net:getservbyname("ssh"), net:getservbyport(53, udp), net:getservbyname("?")]),
    Address = #{family => inet, addr => {127, 0, 0, 1}, port => 22},
    show([net:getnameinfo(Address, Flags) || Flags <- [undefined, [numerichost, numericserv], [numerichost, namereqd]]]).

bound(Family) ->
    {ok, Socket} = socket:open(Family, dgram, udp),
    ok = socket:bind(Socket, loopback),
    {ok, Address} = socket:sockname(Socket),
    {Socket, Address}.

%% The bytes of control messages depend on the word size.
message(Socket, Size, ControlSize) ->
    {ok, #{addr := _, ctrl := Control} = Message} = socket:recvmsg(Socket, Size, ControlSize, [], infinity),
    maps:remove(addr, Message#{ctrl := [maps:remove(data, Item) || Item <- Control]}).

show(Term) -> io:format("~kp~n", [Term]).
