defprotocol Bench.Priced do
  def price(item)
  def discount(item, percent)
end

defmodule Bench.Book do
  defstruct [:title, price: 0, tags: [], options: [gift: false, express: false]]

  defimpl Bench.Priced do
    def price(book), do: book.price + if(book.options[:express], do: 300, else: 0)
    def discount(book, percent), do: %{book | price: div(book.price * (100 - percent), 100)}
  end

  defimpl String.Chars do
    def to_string(book), do: "#{book.title} (#{book.price})"
  end
end

defmodule Bench.Bundle do
  defstruct items: [], terms: %{saving: 0}

  defimpl Bench.Priced do
    def price(bundle), do: Enum.sum_by(bundle.items, &Bench.Priced.price/1) - bundle.terms.saving

    def discount(bundle, percent) do
      bundle = update_in(bundle.terms.saving, &(&1 + percent))
      %{bundle | items: Enum.map(bundle.items, &Bench.Priced.discount(&1, percent))}
    end
  end

  defimpl String.Chars do
    def to_string(bundle), do: "[#{Enum.join(bundle.items, ", ")}]"
  end
end

defmodule :elixir_protocols do
  @moduledoc "Structs, protocols, Access, `with` and Inspect: pricing shopping carts."
  import Bench
  alias Bench.{Book, Bundle, Priced}

  def main(args), do: report(args, 250, &run/1)

  defp run(seed) do
    cart = Enum.map(randoms(100, seed), &item(&1, 2))

    totals =
      for percent <- 0..30//5 do
        with {:ok, total} <- checkout(cart, percent), do: total
      end

    {totals, cart |> Enum.take(20) |> Enum.map_join("\n", &to_string/1), inspect(hd(cart))}
  end

  defp checkout(cart, percent) do
    total = cart |> Enum.map(&Priced.discount(&1, percent)) |> Enum.sum_by(&Priced.price/1)
    if rem(total, 11) == 0, do: {:error, :declined}, else: {:ok, total}
  end

  defp item(random, depth) when depth > 0 and rem(random, 3) == 0,
    do: %Bundle{items: Enum.map(randoms(3, random), &item(&1, depth - 1))}

  defp item(random, _depth) do
    book = struct!(Book, title: pick(random, ["Dune", "Emma", "Kim"]), price: rem(random, 4000))
    put_in(book.options[:express], rem(random, 5) == 0)
  end
end
