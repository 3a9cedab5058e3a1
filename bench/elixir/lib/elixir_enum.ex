defmodule :elixir_enum do
  @moduledoc "Enum, Stream, Map and MapSet: a sales report."
  import Bench

  def main(args), do: report(args, 60, &run/1)

  defp run(seed) do
    sales = for random <- randoms(2000, seed), do: sale(random)

    by_region =
      sales
      |> Enum.reject(& &1.refunded)
      |> Enum.group_by(& &1.region, &(&1.price * &1.quantity))
      |> Map.new(fn {region, totals} -> {region, {Enum.sum(totals), Enum.max(totals)}} end)

    best =
      sales
      |> Enum.frequencies_by(& &1.product)
      |> Enum.sort_by(fn {product, count} -> {-count, product} end)
      |> Enum.take(10)

    regulars = MapSet.intersection(customers(sales, :north), customers(sales, :south))

    moving =
      sales
      |> Stream.map(& &1.price)
      |> Stream.filter(&(&1 > 500))
      |> Stream.chunk_every(8, 4, :discard)
      |> Stream.with_index()
      |> Enum.reduce(0, fn {window, index}, sum -> sum + index * div(Enum.sum(window), 8) end)

    {by_region, best, MapSet.size(regulars), moving}
  end

  defp customers(sales, region),
    do: for(%{region: ^region} = sale <- sales, into: MapSet.new(), do: sale.customer)

  defp sale(random) do
    %{
      region: pick(div(random, 7), [:north, :south, :east, :west]),
      product: rem(random, 150),
      customer: rem(div(random, 256), 700),
      price: rem(random, 5003),
      quantity: rem(random, 4) + 1,
      refunded: rem(random, 23) == 0
    }
  end
end
