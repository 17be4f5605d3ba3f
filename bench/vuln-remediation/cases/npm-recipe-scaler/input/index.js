import m from 'mathjs';

export function scale(recipe, servings) {
  const factor = m.eval('wanted / base', {
    wanted: servings,
    base: recipe.servings,
  });
  return recipe.ingredients.map(({ name, amount }) => ({
    name,
    amount: m.format(
      m
        .compile(`(${amount}) * factor`)
        .eval({ factor }),
      { precision: 3 },
    ),
  }));
}

export const convert = (amount, unit) => m.format(m.eval(`${amount} to ${unit}`), 3);
