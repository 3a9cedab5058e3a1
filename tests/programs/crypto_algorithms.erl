%% Every algorithm that crypto supports, with fixed keys, and the errors for bad arguments.
%% test: apps crypto
-module(crypto_algorithms).
-export([main/1]).

main(_) ->
    ok = application:load(crypto),
    [show(Kind, lists:sort(Names)) || {Kind, Names} <- crypto:supports()],
    hashes(), macs(), ciphers(), aead(), numbers(), rsa(), dss(), curves(), finite_field(), srp(),
    post_quantum(), errors().

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).

sum(Term) -> erlang:phash2(Term, 1 bsl 32).

bytes(Count) -> << <<(I * 131 + Count)>> || I <- lists:seq(1, Count) >>.

sorted(Kind) -> lists:sort(crypto:supports(Kind)).

fields(Map) -> lists:sort(maps:to_list(Map)).

%% The line in an error is that of a C file.
outcome(Fun) ->
    try Fun()
    catch
        error:{Kind, {File, _Line}, Text}:Stack ->
            [{crypto, _, _, Info} | _] = Stack,
            {Kind, list_to_atom(File), list_to_atom(Text), proplists:get_value(error_info, Info)};
        error:Reason -> {raised, Reason}
    end.

hashes() ->
    [begin
         Half = crypto:hash_update(crypto:hash_init(Name), [bytes(70), 1, "two"]),
         %% A state can be used again.
         Forks = [crypto:hash_final(crypto:hash_update(Half, Tail)) || Tail <- ["a", "b", ""]],
         Whole = [crypto:hash(Name, bytes(Size)) || Size <- [0, 1, 64, 45000]],
         show(Name, {fields(crypto:hash_info(Name)), sum(Forks), sum(Whole)})
     %% OTP 27 gives OpenSSL 3.4 and later no length for these two, and fails.
     end || Name <- sorted(hashs), ?OTP_RELEASE > 27 orelse not lists:member(Name, [shake128, shake256])],
    show(xof, [crypto:hash_xof(Name, "abc", Bits) || Name <- [shake128, shake256], Bits <- [8, 100]]),
    show(pbkdf2, [sum(crypto:pbkdf2_hmac(Name, Password, bytes(8), 3, 70))
                  || Name <- [sha, sha224, sha256, sha384, sha512], Password <- [<<>>, bytes(200)]]).

macs() ->
    Hmacs = [{hmac, Name, bytes(Size)} || Name <- sorted(hashs) -- [shake128, shake256], Size <- [0, 200]],
    Cmacs = [{cmac, aes_128_cbc, bytes(16)}, {cmac, aes_cbc, bytes(32)}, {cmac, des_ede3_cbc, bytes(24)}],
    [begin
         Code = crypto:mac(Type, Inner, Key, [bytes(100), "end"]),
         State = crypto:mac_init(Type, Inner, Key),
         Code = crypto:mac_final(crypto:mac_update(crypto:mac_update(State, bytes(100)), "end")),
         show({Type, Inner}, sum(Code))
     end || {Type, Inner, Key} <- [{poly1305, undefined, bytes(32)} | Cmacs ++ Hmacs]].

ciphers() ->
    [case crypto:cipher_info(Name) of
         #{prop_aead := true} = Info -> show(Name, fields(Info));
         #{key_length := Key, iv_length := Iv} = Info ->
             show(Name, {fields(Info), sum([padded(Name, bytes(Key), bytes(Iv), Padding, Size)
                                            || Padding <- [undefined, none, zero, pkcs_padding],
                                               Size <- [0, 5, 32, 1001]])})
     end || Name <- sorted(ciphers)],
    show(key_lengths, [crypto:crypto_one_time(Name, bytes(Size), bytes(8), bytes(8), true)
                       || Name <- [rc2_cbc, rc4, blowfish_cbc], Size <- [5, 24]]),
    Random = crypto:crypto_one_time(aes_ecb, bytes(16), bytes(5), [{padding, random}]),
    <<Start:5/binary, _:11/binary>> = crypto:crypto_one_time(aes_ecb, bytes(16), Random, false),
    show(random_padding, Start).

padded(Name, Key, Iv, Padding, Size) ->
    outcome(fun() ->
        Sealed = crypto:crypto_one_time(Name, Key, Iv, bytes(Size), [{padding, Padding}]),
        State = crypto:crypto_init(Name, Key, Iv, [{encrypt, true}, {padding, Padding}]),
        {Front, Back} = split_binary(bytes(Size), Size div 3),
        Parts = [crypto:crypto_update(State, Front), crypto:crypto_update(State, [Back])],
        Before = fields(crypto:crypto_get_data(State)),
        Sealed = iolist_to_binary([Parts, crypto:crypto_final(State)]),
        Plain = crypto:crypto_one_time(Name, Key, Iv, Sealed, [{encrypt, false}, {padding, Padding}]),
        {Parts, Sealed, Plain, Before, fields(crypto:crypto_get_data(State))}
    end).

aead() ->
    [show(Name, sum([sealed(Name, bytes(Key), bytes(Iv), Text, Associated, Tag)
                     || Iv <- [0, 8, 12, 13, 20], Tag <- [0, 4, 12, 16, 17, 99],
                        Text <- [<<>>, [bytes(600), 23, bytes(300), <<0, 0>>]], Associated <- [[], "head"]]))
     || Name <- sorted(ciphers), #{prop_aead := true, key_length := Key} <- [crypto:cipher_info(Name)]],
    [begin
         Sealer = crypto:crypto_one_time_aead_init(Name, bytes(32), 16, true),
         Opener = crypto:crypto_one_time_aead_init(Name, bytes(32), 16, false),
         show({session, Name},
              [begin
                   Sealed = crypto:crypto_one_time_aead(Sealer, <<N:96>>, [bytes(N), "!"], "head"),
                   {sum(Sealed), crypto:crypto_one_time_aead(Opener, <<N:96>>, Sealed, "other"),
                    sum(crypto:crypto_one_time_aead(Opener, <<N:96>>, Sealed, "head"))}
               end || N <- [0, 1, 500]])
     end || erlang:function_exported(crypto, crypto_one_time_aead_init, 4),
            Name <- [aes_256_gcm, aes_256_ccm, chacha20_poly1305]].

sealed(Name, Key, Iv, Text, Associated, TagLength) ->
    try crypto:crypto_one_time_aead(Name, Key, Iv, Text, Associated, TagLength, true) of
        {Sealed, Tag} ->
            Open = fun(Body, Given) -> crypto:crypto_one_time_aead(Name, Key, Iv, Body, Associated, Given, false) end,
            {Sealed, Tag, Open(Sealed, Tag), Open(Sealed, bytes(TagLength)), Open([Sealed, 0], Tag)}
    catch error:{Kind, _, _} -> Kind
    end.

numbers() ->
    show(mod_pow, [outcome(fun() -> crypto:mod_pow(B, E, M) end)
                   || {B, E, M} <- [{2, 100, 1000003}, {7, 0, 10}, {10, 3, 10}, {2, 3, 0}, {bytes(30), bytes(20), bytes(9)}]]),
    show(exor, crypto:exor([bytes(5), "abc"], bytes(8))),
    show(hash_equals, [crypto:hash_equals(bytes(9), Other) || Other <- [bytes(9), <<0:72>>]]),
    ok = crypto:rand_seed(bytes(16)),
    show(random_bytes, {crypto:strong_rand_bytes(0), length(lists:usort([crypto:strong_rand_bytes(16) || _ <- "abcd"]))}),
    crypto:rand_seed(),
    show(random_range, lists:usort([rand:uniform(3) || _ <- lists:seq(1, 300)])),
    show(random_between, lists:usort([apply(crypto, rand_uniform, [254, 258]) || _ <- lists:seq(1, 300)])),
    show(seeded, element(1, rand:uniform_s(1 bsl 50, crypto:rand_seed_alg_s(crypto_aes, "seed")))).

signs(Scheme, Digest, Private, Public, Options) ->
    Signature = crypto:sign(Scheme, Digest, ["mess", <<"age">>], Private, Options),
    {[true, false, false], Signature} =
        {[crypto:verify(Scheme, Digest, Message, Given, Public, Options)
          || {Message, Given} <- [{"message", Signature}, {"other", Signature}, {"message", <<1, 2>>}]], Signature},
    Signature.

%% Two Mersenne primes.
rsa_key() ->
    {P, Q, E} = {1 bsl 607 - 1, 1 bsl 521 - 1, 65537},
    D = inverse(E, (P - 1) * (Q - 1)),
    {[E, P * Q], [E, P * Q, D, P, Q, D rem (P - 1), D rem (Q - 1), inverse(Q, P)]}.

inverse(1, _) -> 1;
inverse(A, M) -> (1 + M * (A - inverse(M rem A, A))) div A.

rsa() ->
    {Public, Private} = rsa_key(),
    Pss = {rsa_padding, rsa_pkcs1_pss_padding},
    show(rsa_sign, [sum(signs(rsa, Digest, Key, Public, Options))
                    || Key <- [Private, lists:sublist(Private, 3)],
                       {Digest, Options} <- [{none, []}, {md5, []}, {sha512, []}, {sha3_256, []},
                                             {sha256, [Pss, {rsa_pss_saltlen, 0}]},
                                             {sha256, [Pss, {rsa_pss_saltlen, 0}, {rsa_mgf1_md, sha}]}]]),
    [signs(rsa, sha256, Private, Public, [Pss | Salt]) || Salt <- [[], [{rsa_pss_saltlen, -1}]]],
    show(rsa_digest, sum(crypto:sign(rsa, sha, {digest, bytes(20)}, Private))),
    Oaep = {rsa_padding, rsa_pkcs1_oaep_padding},
    show(rsa_decrypt, [crypto:private_decrypt(rsa, crypto:public_encrypt(rsa, <<"hi">>, Public, Options), Private, Options)
                       || Options <- [[], [Oaep], [Oaep, {rsa_oaep_md, sha256}, {rsa_mgf1_md, sha}, {rsa_oaep_label, <<"l">>}]]]),
    Signed = crypto:private_encrypt(rsa, <<"hi">>, Private, rsa_pkcs1_padding),
    show(rsa_recover, {sum(Signed), crypto:public_decrypt(rsa, Signed, Public, rsa_pkcs1_padding)}),
    show(rsa_public, crypto:privkey_to_pubkey(rsa, Private) =:= Public),
    {[E, N] = NewPublic, NewPrivate} = crypto:generate_key(rsa, {1024, 65537}),
    signs(rsa, sha256, NewPrivate, NewPublic, []),
    show(rsa_generated, {E, bit_size(N), length(NewPrivate)}).

dss() ->
    Q = 1 bsl 160 - 47,
    P = hd([P || K <- lists:seq(1 bsl 860, 1 bsl 860 + 2000, 2), P <- [K * Q + 1],
                 P rem 3 > 0, P rem 5 > 0, P rem 7 > 0, crypto:mod_pow(2, P - 1, P) =:= <<1>>]),
    G = binary:decode_unsigned(crypto:mod_pow(2, (P - 1) div Q, P)),
    Y = binary:decode_unsigned(crypto:mod_pow(G, 12345, P)),
    show(dss, [binary:first(signs(dss, Digest, [P, Q, G, 12345], [P, Q, G, Y], [])) || Digest <- [sha, sha256]]).

agree(Type, Group, Given) ->
    {PublicA, PrivateA} = crypto:generate_key(Type, Group, Given),
    {PublicB, PrivateB} = crypto:generate_key(Type, Group),
    Secret = crypto:compute_key(Type, PublicA, PrivateB, Group),
    Secret = crypto:compute_key(Type, PublicB, PrivateA, Group),
    {PublicA, PrivateA, crypto:compute_key(Type, PublicA, PrivateA, Group)}.

curves() ->
    Explicit = [crypto:ec_curve(Name) || Name <- [secp256r1, sect163k1, sect233k1]],
    [show(if is_atom(Curve) -> Curve; true -> explicit end,
          outcome(fun() ->
              {Public, Private, _} = Keys = agree(ecdh, Curve, bytes(11)),
              signs(ecdsa, sha256, [Private, Curve], [Public, Curve], []),
              sum(Keys)
          end))
     || Curve <- (sorted(curves) -- [ed25519, ed448, x25519, x448, ipsec3, ipsec4]) ++ Explicit],
    [show(Curve, sum(agree(eddh, Curve, bytes(Size)))) || {Curve, Size} <- [{x25519, 32}, {x448, 56}]],
    [begin
         {Public, Private} = crypto:generate_key(eddsa, Curve, bytes(Size)),
         show(Curve, sum({Public, signs(eddsa, none, [Private, Curve], [Public, Curve], [])}))
     end || {Curve, Size} <- [{ed25519, 32}, {ed448, 57}]].

finite_field() ->
    Prime = 1 bsl 1279 - 1,
    %% Over OpenSSL 3 the stock VM ignores a private key that it is given.
    {Public, Private, _} = agree(dh, [Prime, 5], bytes(20)),
    Public = crypto:mod_pow(5, Private, Prime),
    show(dh, sum(crypto:compute_key(dh, bytes(100), bytes(20), [Prime, 5]))),
    show(dh_weak_peer, try crypto:compute_key(dh, 1, 5, [Prime, 5]) catch error:{Kind, _, _} -> Kind end),
    {_, Short} = crypto:generate_key(dh, [Prime, 5, 224]),
    show(dh_private_bytes, byte_size(Short) =< 28).

srp() ->
    {Prime, Generator, Derived} = {<<(1 bsl 521 - 1):528>>, <<7>>, bytes(20)},
    Verifier = crypto:mod_pow(Generator, Derived, Prime),
    [begin
         {UserPublic, _} = User = crypto:generate_key(srp, {user, [Generator, Prime, Version]}, bytes(31)),
         {HostPublic, _} = Host = crypto:generate_key(srp, {host, [Verifier, Generator, Prime, Version]}, bytes(32)),
         OfUser = fun(Public) -> crypto:compute_key(srp, Public, User, {user, [Derived, Prime, Generator, Version]}) end,
         OfHost = fun(Public) -> crypto:compute_key(srp, Public, Host, {host, [Verifier, Prime, Version]}) end,
         show({srp, Version}, {sum(OfUser(HostPublic)), sum(OfHost(UserPublic)), OfUser(Prime), OfHost(<<0>>)})
     end || Version <- ['3', '6', '6a']].

post_quantum() ->
    [begin
         {Public, Private} = crypto:generate_key(Name, []),
         {Secret, Wrapped} = crypto:encapsulate_key(Name, Public),
         Secret = crypto:decapsulate_key(Name, Private, Wrapped),
         show(Name, [byte_size(Part) || Part <- [Public, Private, Secret, Wrapped]])
     end || Name <- proplists:get_value(kems, crypto:supports(), [])],
    [begin
         {Public, Private} = crypto:generate_key(Name, []),
         {Public, Private} = crypto:generate_key(Name, [], Private),
         true = crypto:verify(Name, none, crypto:hash(sha, "m"), crypto:sign(Name, sha, "m", Private), Public),
         show(Name, {byte_size(signs(Name, none, {expandedkey, Private}, Public, [])),
                     outcome(fun() -> byte_size(crypto:sign(Name, none, "m", {seed, bytes(32)})) end)})
     end || Name <- [mldsa44, mldsa87, slh_dsa_sha2_128f], lists:member(Name, crypto:supports(public_keys))].

errors() ->
    {Key, {Public, Private}} = {bytes(16), rsa_key()},
    Calls = [{hash, [nothing, "a"]}, {hash_info, [nothing]}, {hash_update, [make_ref(), "a"]}, {hash_final, [x]},
             {pbkdf2_hmac, [md5, Key, Key, 1, 1]}, {pbkdf2_hmac, [sha, Key, Key, 0, 1]}, {pbkdf2_hmac, [sha, "a", Key, 1, 1]},
             {mac, [nothing, sha, Key, "a"]}, {mac, [hmac, nothing, Key, "a"]}, {mac, [hmac, sha, Key, x]},
             {mac, [cmac, aes_256_cbc, Key, "a"]}, {mac, [poly1305, Key, "a"]}, {mac_update, [x, "a"]},
             {cipher_info, [nothing]}, {crypto_init, [nothing, Key, true]}, {crypto_init, ["name", Key, true]},
             {crypto_init, [aes_256_ecb, Key, true]}, {crypto_init, [aes_128_cbc, Key, <<1>>, true]},
             {crypto_init, [aes_128_cbc, Key, undefined, true]}, {crypto_init, [aes_128_gcm, Key, Key, true]},
             {crypto_init, [des_ecb, Key, true]}, {crypto_init, [aes_ecb, Key, [{colour, red}]]},
             {crypto_init, [aes_ecb, Key, [{padding, some}]]}, {crypto_init, [aes_ecb, Key, [encrypt]]},
             {crypto_init, [aes_ecb, Key, [{encrypt, true}, {encrypt, true}]]}, {crypto_update, [x, "a"]},
             {crypto_one_time, [aes_ecb, Key, x, true]},
             {crypto_one_time, [aes_ecb, Key, Key, [{encrypt, false}, {padding, pkcs_padding}]]},
             {crypto_one_time_aead, [aes_256_gcm, Key, Key, "a", "b", true]},
             {crypto_one_time_aead, [aes_128_cbc, Key, Key, "a", "b", 16, true]},
             {crypto_one_time_aead, [aes_128_gcm, Key, Key, x, "b", 16, true]},
             {crypto_one_time_aead, [aes_128_gcm, Key, Key, "a", "b", <<>>, false]},
             {strong_rand_bytes, [-1]}, {exor, [Key, "a"]}, {hash_equals, [Key, <<>>]},
             {sign, [rsa, nothing, "a", Private]}, {sign, [rsa, sha, {digest, Key}, Private]}, {sign, [rsa, sha, "a", Public]},
             {sign, [rsa, sha, "a", Private, [{rsa_padding, x}]]}, {sign, [dss, sha, "a", [1], [{a, b}]]},
             {sign, [eddsa, none, "a", [Key, ed25519]]}, {verify, [rsa, sha, "a", "not a binary", Public]},
             {verify, [ecdsa, sha, "a", Key, [Key, secp256r1]]},
             {public_encrypt, [rsa, bytes(200), Public, []]}, {public_encrypt, [rsa, Key, Public, [{a, b}]]},
             {private_decrypt, [rsa, Key, Private, rsa_pkcs1_oaep_padding]},
             {generate_key, [rsa, {100, 3}]}, {generate_key, [ecdh, nothing]}, {generate_key, [eddh, x25519, Key]},
             {compute_key, [ecdh, Key, Key, secp256r1]}, {compute_key, [eddh, Key, bytes(32), x25519]},
             {compute_key, [eddh, <<0:256>>, bytes(32), x25519]}],
    [show(Function, outcome(fun() -> apply(crypto, Function, Arguments) end)) || {Function, Arguments} <- Calls].
