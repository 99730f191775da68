%% Keeps one bridge on this node for each vhost that has parameters, and tells it its queues.
%%
%% A notice of a change may overtake the change itself, or be lost in a partition. So a notice only brings
%% forward a look at the parameters that is taken every second anyway.
-module(rabbit_nixie_keeper).
-behaviour(gen_server).

-export([start_link/0, nudge_all/0, bridges/0]).
-export([init/1, handle_call/3, handle_cast/2, handle_info/2]).

-define(PERIOD_MS, 1000).

-type bridges() :: #{VHost :: binary() => pid()}.

-spec start_link() -> gen_server:start_ret().
start_link() ->
    gen_server:start_link({local, ?MODULE}, ?MODULE, [], []).

-spec nudge_all() -> ok.
nudge_all() ->
    abcast = gen_server:abcast(?MODULE, nudge),
    ok.

-spec bridges() -> bridges().
bridges() ->
    gen_server:call(?MODULE, bridges, infinity).

-spec init([]) -> {ok, bridges()}.
init([]) ->
    self() ! tick,
    {ok, #{}}.

-spec handle_call(bridges, gen_server:from(), bridges()) -> {reply, bridges(), bridges()}.
handle_call(bridges, _From, Bridges) ->
    {reply, Bridges, Bridges}.

-spec handle_cast(nudge, bridges()) -> {noreply, bridges()}.
handle_cast(nudge, Bridges) ->
    {noreply, look(Bridges)}.

-spec handle_info(term(), bridges()) -> {noreply, bridges()}.
handle_info(tick, Bridges) ->
    erlang:send_after(?PERIOD_MS, self(), tick),
    {noreply, look(Bridges)};
handle_info({'DOWN', _, process, Gone, _}, Bridges) ->
    {noreply, maps:filter(fun(_, Bridge) -> Bridge =/= Gone end, Bridges)};
handle_info(_Stray, Bridges) ->
    {noreply, Bridges}.

%% While the broker boots, or cannot read its database, the bridges stay as they are.
-spec look(bridges()) -> bridges().
look(Bridges) ->
    try rabbit:is_booted() andalso rabbit_nixie_parameter:all() of
        false -> Bridges;
        Wanted -> direct(Wanted, Bridges)
    catch
        _:_ -> Bridges
    end.

-spec direct(#{binary() => rabbit_nixie_parameter:queues()}, bridges()) -> bridges().
direct(Wanted, Bridges) ->
    Started = maps:map(fun(VHost, _) -> start(VHost) end, maps:without(maps:keys(Bridges), Wanted)),
    All = maps:merge(Bridges, Started),
    maps:foreach(fun(VHost, Bridge) -> rabbit_nixie_bridge:serve(Bridge, maps:get(VHost, Wanted, #{})) end, All),
    All.

-spec start(binary()) -> pid().
start(VHost) ->
    {ok, Bridge} = supervisor:start_child(rabbit_nixie_bridges, [VHost]),
    monitor(process, Bridge),
    Bridge.
