%% rabbitmqctl nixie_status. It runs in the command-line tool, which finds it by its name.
-module('Elixir.RabbitMQ.CLI.Ctl.Commands.NixieStatusCommand').
-behaviour('Elixir.RabbitMQ.CLI.CommandBehaviour').

-export([usage/0, description/0, help_section/0, scopes/0, formatter/0, banner/2]).
-export([merge_defaults/2, validate/2, run/2, output/2]).

-spec usage() -> binary().
usage() -> <<"nixie_status">>.

-spec description() -> binary().
description() -> <<"Lists the state of each queue that nixie serves on the node">>.

-spec help_section() -> {plugin, nixie}.
help_section() -> {plugin, nixie}.

-spec scopes() -> [ctl | diagnostics].
scopes() -> [ctl, diagnostics].

-spec formatter() -> module().
formatter() -> 'Elixir.RabbitMQ.CLI.Formatters.Table'.

-spec banner([binary()], map()) -> binary().
banner(_Arguments, #{node := Node}) ->
    <<"Queues that nixie serves on node ", (atom_to_binary(Node))/binary, " ...">>.

-spec merge_defaults([binary()], map()) -> {[binary()], map()}.
merge_defaults(Arguments, Options) ->
    {Arguments, maps:merge(#{table_headers => true}, Options)}.

-spec validate([binary()], map()) -> ok | {validation_failure, too_many_args}.
validate([], _Options) -> ok;
validate(_Arguments, _Options) -> {validation_failure, too_many_args}.

-spec run([], map()) -> term().
run([], #{node := Node}) ->
    rabbit_misc:rpc_call(Node, rabbit_nixie_status, rows, []).

-spec output(term(), map()) -> {stream, list()} | {error, term()}.
output(Rows, _Options) when is_list(Rows) -> {stream, Rows};
output(Failure, _Options) -> {error, Failure}.
