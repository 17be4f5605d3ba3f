version: 1
kind: recipe
ecosystem: npm
package: kit
from: 1.0.0
to: 2.0.0
moves:
- {old: 'kit/lib/make#', new: 'kit#make'}
- {old: 'kit#safe*', new: 'kit#*', guess: true}
options:
- {of: 'kit#open', argument: 1, old: relax, new: lenient}
rules:
- match: $IT($TEXT, $WIDTH)
  fix: '$IT($TEXT, { size: $WIDTH })'
  bind: {IT: 'kit#draw'}
overrides:
- {of: 'kit#Renderer().header', name: heading}
